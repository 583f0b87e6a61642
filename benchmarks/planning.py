"""Chain under the Full prior, against a Python loop that replans with mdpsolver."""

import random
import time
from collections.abc import Iterator
from functools import partial

import mdpsolver
from causalbrl.models import chain

import causalbrl as cb
from benchmarks.timing import Comparison, measure, seconds
from causalbrl.demo.chain import table

STEPS = 1000
STATES, ACTIONS = range(chain.STATES), range(chain.ACTIONS)
REWARDS = [[chain.reward(state, 0, arrival) for arrival in STATES] for state in STATES]


class Peer:
    """EXPLOIT as one would write it on mdpsolver, in its fastest set-up that we found.

    That is plain lists, one thread, standard value iteration and a warm start.
    """

    def __init__(self) -> None:
        self.counts = [[[1 / len(STATES) for _ in STATES] for _ in ACTIONS] for _ in STATES]
        self.chances = [[list(row) for row in rows] for rows in self.counts]
        self.rewards = [[sum(REWARDS[state]) / len(STATES) for _ in ACTIONS] for state in STATES]
        self.values = [0.0 for _ in STATES]

    def act(self, state: int) -> int:
        model = mdpsolver.model()
        model.mdp(discount=0.95, rewards=self.rewards, tranMatWithZeros=self.chances)
        model.solve(algorithm="vi", tolerance=0.01, parallel=False, initValueVector=self.values)
        self.values = model.getValueVector()
        return model.getAction(state)

    def observe(self, state: int, action: int, arrival: int) -> None:
        counts = self.counts[state][action]
        counts[arrival] += 1
        total = sum(counts)
        self.chances[state][action] = chances = [count / total for count in counts]
        self.rewards[state][action] = sum(map(float.__mul__, chances, REWARDS[state]))


def by_hand(new_agent, trials: int) -> None:
    draw = random.Random(0).random
    for _ in range(trials):
        agent, state = new_agent(), 0
        for _ in range(STEPS):
            action = agent.act(state)
            advances = (action == chain.ADVANCE) != (draw() < 0.2)
            arrival = min(state + 1, STATES[-1]) if advances else 0
            agent.observe(state, action, arrival)
            state = arrival


def compare() -> Iterator[Comparison]:
    prior, world = chain.prior("full"), chain.world()
    peer = "`mdpsolver` loop", seconds(partial(by_hand, Peer, 20), 20 * STEPS)
    for name, settings in ("Exploit", {}), ("BEB", {"beta": 1}), ("BOLT", {"eta": 7}):
        new_agent = partial(getattr(cb, name), prior, chain.reward, seed=0, **settings)
        batch = partial(cb.run, new_agent(), world, STEPS, trials=2000, seed=0, workers=1)
        yield Comparison(f"Chain step, {name}, `run`", measure(batch, 2000 * STEPS), *peer, 120)
        stepped = measure(partial(by_hand, new_agent, 50), 50 * STEPS)
        yield Comparison(f"Chain step, {name}, `act` and `observe`", stepped, *peer, 2)
    threads = [
        measure(partial(batch, trials=8000, workers=count), 8000 * STEPS, time.perf_counter)
        for count in (1, 2)
    ]
    name = "Chain step, BOLT, two threads (wall time)"
    yield Comparison(name, threads[1], "one thread", threads[0].warm, 1.7)
    for steps, trials in (10 * STEPS, 200), (STEPS // 10, 20_000):
        ours = measure(partial(cb.run, new_agent(), world, steps, trials, 0, 1), steps * trials)
        yield Comparison(f"Chain step, BOLT, {trials:,} trials of {steps:,}", ours, *peer)
    maker, grid = {"BOLT": partial(cb.BOLT, prior, chain.reward)}, {"eta": list(range(1, 21))}
    swept = partial(cb.sweep, maker, world, grid, steps=STEPS, trials=100, seed=0, workers=1)
    yield Comparison("Chain step, `sweep` of 20 settings", measure(swept, 2000 * STEPS), *peer)
    whole = measure(partial(table, trials=500))
    yield Comparison("All of Table 1, priors traced", whole, "the time allowed", 10.0, 1)
