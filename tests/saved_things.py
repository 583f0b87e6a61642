"""One of everything that can be saved, and ways to make agents and learners go on.

Run as a script, it writes the files of a new format version to the folder that is named.
"""

import json
import random
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

import causalbrl as cb

LABELS = ["a", "1", 1.5, 2, ("b", (3, False)), -float("inf"), "é\ud800", 2**70]


def zoo(name):
    return __import__(f"causalbrl.models.{name}", fromlist=[name])


@cache
def problem(name):
    """A prior, its known rewards and a world."""
    if name in ("tied", "semi", "full", "clustered", "long"):
        chain, length = zoo("chain"), 3000 if name == "long" else 5
        prior = chain.prior(name if name in chain.PRIORS else "semi", length)
        prior = prior.clustered("slip") if name == "clustered" else prior
        return prior, chain.rewards(length), chain.world(length=length)
    if name == "hidden":
        return zoo("paint_polish").prior(), zoo("paint_polish").reward, zoo("paint_polish").world()
    if name == "shown":
        shop = zoo("inventory")
        return shop.prior(), shop.reward, shop.world(shows_demand=True)
    if name == "paid":
        return zoo("confounded").prior(), None, zoo("confounded").world()
    generator = np.random.default_rng(0)
    names = {"states": LABELS[:5], "actions": [True, False]}
    chances, rewards = (
        generator.dirichlet(np.ones(5), (5, 2)),
        generator.integers(2, size=(5, 2, 5)),
    )
    available = [[1, 1], [1, 0], [1, 1], [1, 1], [1, 1]]
    world = cb.MDP(chances, rewards, **names, terminal=LABELS[4:5], available=available)
    if name == "flat and paid":
        return cb.MDPPrior.flat(**names, available=available, rewards=[0, 1]), None, world
    if name == "flat":  # it learns where episodes end
        return cb.MDPPrior.flat(concentration=0.1, **names, available=available), rewards, world
    possible = np.ones((5, 2, 5)) * np.array(available)[:, :, None]
    return cb.MDPPrior.sparse(possible, 0.3, **names), rewards, world


def step(agent, world, seed, steps):
    """What it does and thinks. Only some steps show their outcomes."""
    simulator, said = world.simulator(seed), []
    state = simulator.reset()
    for count in range(steps):
        action = agent.act(state)
        arrival, reward, ends, _, info = simulator.step(action)
        outcomes = info.get("outcomes") if count % 3 == 2 else None
        agent.observe(state, action, arrival, reward, ends, outcomes=outcomes)
        said.append(repr(action))
        if count % 10 == 0:
            said.append(agent.q_values().tobytes().hex())
        state = simulator.reset() if ends else arrival
    agent.act(state)
    return said


def logged_bounds(name):
    prior, _, world = problem(name)
    generator, pairs = np.random.default_rng(0), np.argwhere(world.transitions > 0)
    moves = [
        (world.states[state], world.actions[action], world.states[arrival])
        for state, action, arrival in pairs[generator.integers(len(pairs), size=500)]
        if world.states[state] not in world.terminal
    ]
    return cb.mdp_bounds(*zip(*moves, strict=True), like=prior, check_persistence=False)


def paid_bounds():
    log = zoo("confounded").logs(2000, seed=0)
    return cb.mdp_bounds(**log, like=problem("paid")[0], reward_range=(0, 1))


def new_agent(name):
    kind, where, *rest = AGENTS[name]
    settings = {key: own() if callable(own) else own for key, own in dict(*rest).items()}
    return getattr(cb, kind)(*problem(where)[:2], seed=1, **settings)


def trained(agent, where):
    step(agent, problem(where)[2], 0, 63 if where == "hidden" else 23)
    return agent


def posterior(where):
    return trained(cb.Exploit(*problem(where)[:2], seed=1), where).posterior


AGENTS = {
    "BOLT, dense": ("BOLT", "full"),
    "BOLT, endings learned": ("BOLT", "sparse"),
    "BOLT, many states": ("BOLT", "long", {"eta": 2}),
    "BOLT, hidden": ("BOLT", "hidden"),
    "BOLT, shown": ("BOLT", "shown", {"eta": 0.3}),
    "BOLT, flat": ("BOLT", "flat"),
    "BOLT, flat and bounded": ("BOLT", "flat", {"bounds": partial(logged_bounds, "flat")}),
    "BOLT, horizon": ("BOLT", "semi", {"horizon": 7, "discount": 1}),
    "BEB, bounded": ("BEB", "paid", {"bounds": paid_bounds}),
    "BEB, flat and paid": ("BEB", "flat and paid"),
    "Exploit, clustered": ("Exploit", "clustered", {"epsilon": 0.2}),
    "Boltzmann": ("Boltzmann", "tied", {"temperature": 0.1}),
    "MBIEEB": ("MBIEEB", "shown"),
    "RMax": ("RMax", "full", {"known": 3}),
    "RMax, flat": ("RMax", "flat", {"known": 3, "horizon": 5}),
    "VarianceBonus": ("VarianceBonus", "sparse"),
    "VarianceBonus, flat": ("VarianceBonus", "flat"),
    "BOSS": ("BOSS", "hidden", {"samples": 2, "known": 6}),
    "PSRL, flat": ("PSRL", "flat and paid", {"period": 9}),
    "PSRL, clustered": ("PSRL", "clustered"),
    "BAMCP": ("BAMCP", "hidden", {"simulations": 20, "rollout": 3}),
    "BayesOptimal": ("BayesOptimal", "tied", {"horizon": 3}),
}


def offered(history):
    return ["stop"] if history["S2"] == ("low", 0) else ["stop", 2.5]


def design(**settings):
    levels = {"S1": [False, True], "X1": ["a", "b"], "S2": [("low", 0), 7], "X2": ["stop", 2.5]}
    return cb.DTR([(["S1"], "X1"), (["S2"], "X2")], "Y", levels, **settings)


def finish(episode, dtr, choose, luck):
    for seen, treatment in dtr.stages:
        for name in seen:
            episode.setdefault(name, luck.choice(dtr.levels[name]))
        if treatment not in episode:
            episode[treatment] = choose(dict(episode), treatment)
    share = luck.random() * (0.6 + 0.4 * (episode["X1"] == "a"))
    return episode | {"Y": 10 * share if dtr.outcome_range else int(share > 0.4)}


def records(count=300, **settings):
    luck, dtr = random.Random(0), design(**settings)

    def choose(history, treatment):
        return luck.choice(offered(history) if treatment == "X2" else ["a", "b"])

    rows = [finish({}, dtr, choose, luck) for _ in range(count)]
    return {name: [row[name] for row in rows] for name in rows[0]}


def treat(learner, seed, episodes):
    """It starts and ends between a patient's two treatments."""
    luck, said, episode = random.Random(seed), [], {"S1": True, "X1": "b"}
    for _ in range(episodes):
        episode = finish(episode, learner.dtr, lambda history, _: learner.act(history), luck)
        learner.observe(episode)
        said.append(repr(episode))
        episode = {}
    learner.act({"S1": True})
    return [*said, repr(learner.regime()), learner.episodes, repr(getattr(learner, "conflicts", 0))]


def cautious(p, history):
    return [p[1] <= 0.02] if "X2" in history else []


def learner(name):
    made = LEARNERS[name]()
    treat(made, 0, 12 if "cvxpy" in name else 150)
    return made


NUMERIC = {"outcome_range": (0, 10), "minimize": True}
LEARNERS = {
    "UCDTR": lambda: cb.UCDTR(design(available={"X2": offered}), seed=1),
    "UCDTR, bounded": lambda: cb.UCDTR(design(), cb.dtr_bounds(design(), records()), seed=1),
    "UCDTR, contradicted": lambda: cb.UCDTR(
        design(randomized=["X1", "X2"]),
        cb.dtr_bounds(design(randomized=["X1", "X2"]), records() | {"S2": [7] * 300}),
        delta=0.99,
        widen=False,
        seed=1,
    ),
    "UCDTR, cvxpy": lambda: cb.UCDTR(design(), solver="cvxpy", seed=1),
    "PSDTR": lambda: cb.PSDTR(design(**NUMERIC), pooled=records(**NUMERIC), seed=1),
    "UniformDTR": lambda: cb.UniformDTR(design(available={"X2": offered}), seed=1),
    "BayesDTR": lambda: cb.BayesDTR(design(available={"X2": offered}), seed=1),
    "BayesDTR, records": lambda: cb.BayesDTR(design(**NUMERIC), records(40, **NUMERIC), seed=1),
}


def leavers():
    table = records(60) | {"site": [row % 7 for row in range(60)]}
    for name in "S2", "X2":
        table[name][:9] = [None] * 9
    return cb.dtr_bounds(design(early_exit=True), table, cluster="site")


def fitted(**settings):
    generator = np.random.default_rng(0)
    age, given, sex = generator.normal(50, 10, 200), *generator.integers(2, size=(2, 200))
    table = {"age": age, "sex": sex, "X": given, "Y": (age - 50) * given + generator.random(200)}
    dtr = cb.DTR([(["age", "sex"], "X")], "Y", {"X": [0, 1]}, continuous=["age"])
    return cb.estimate(dtr, table, seed=0, **settings).best_regime()


RULES = {"X1": {"a": 0.25, "b": 0.75}, "X2": lambda history: offered(history)[-1]}
OTHERS = {
    **{
        f"posterior, {where}": partial(posterior, where)
        for where in ["hidden", "shown", "paid", "clustered", "flat", "flat and paid", "sparse"]
    },
    "MDP": lambda: problem("flat")[2],
    "MDP, shown": lambda: problem("shown")[2],
    "MDPBounds": paid_bounds,
    "DTR": lambda: design(available={"X2": offered}, randomized=["X1"], clip=True, **NUMERIC),
    "DTRBounds": leavers,
    "Regime": lambda: learner("UCDTR").regime(),
    "Regime, from records": lambda: cb.dtr_bounds(design(), records(5)).safest(),
    "Regime, with leavers": lambda: leavers().safest(),
    "Regime, fitted": fitted,
    "rules": lambda: RULES,
}
NAMES = [*AGENTS, *LEARNERS, *OTHERS]


def make(name):
    if name in AGENTS:
        return trained(new_agent(name), AGENTS[name][1])
    return learner(name) if name in LEARNERS else OTHERS[name]()


def save(name, thing, path):
    cb.save(thing, path, dtr=design() if name == "rules" else None)


def histories():
    levels = design().levels
    return [
        {"S1": first, "X1": given, "S2": second}
        for first in levels["S1"]
        for given in levels["X1"]
        for second in levels["S2"]
    ]


def facts(thing):
    """What a thing knows, by the public API: text, and numbers that may differ by rounding."""
    if hasattr(thing, "posterior"):
        return [repr(thing), *facts(thing.prior), *facts(thing.posterior)]
    if hasattr(thing, "episodes"):
        return [repr(thing), *facts(thing.dtr), *facts(thing.regime())]
    if isinstance(thing, cb.MDPPrior | cb.MDP | cb.MDPBounds):
        space = repr((list(thing.states), list(thing.actions), thing.terminal))
        if isinstance(thing, cb.MDPPrior):
            tables = [thing.num_observations, thing.mean_transitions()]
        elif isinstance(thing, cb.MDP):
            tables = [*thing.to_arrays(), cb.solve(thing).values]
        else:
            tables = [*thing.confidence_interval(), *thing.reward_bounds()]
        return [space, thing.available.tolist(), *(np.round(own, 7).tolist() for own in tables)]
    if isinstance(thing, cb.DTR):
        menus = [list(offer(h)) for offer in thing.available.values() for h in histories()]
        return [repr((thing.stages, thing.levels, menus, thing.randomized, thing.outcome_range))]
    if isinstance(thing, cb.DTRBounds):
        answer = thing.value({"X1": "a", "X2": "stop"})
        return [*facts(thing.dtr), answer.lower, answer.upper, len(set(thing.cohort.clusters))]
    if "X" in thing:
        return [[thing["X"]({"age": age, "sex": 1}) for age in range(30, 70)]]
    rules = [thing[name] for name in ("X1", "X2")]
    return [repr([rule(h) if callable(rule) else rule for rule in rules for h in histories()])]


def go_on(name, thing, world=None):
    if name in AGENTS:
        return step(thing, world or problem(AGENTS[name][1])[2], 5, 40)
    return treat(thing, 5, 5 if "cvxpy" in name else 60) if name in LEARNERS else facts(thing)


def stem(name):
    return name.replace(",", "").replace(" ", "_")


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    folder.mkdir(parents=True)
    for name in NAMES:
        if not any(large in name for large in ("many states", "shown", "BOLT, hidden", "MBIEEB")):
            save(name, thing := make(name), folder / f"{stem(name)}.cbrl")
            expected[stem(name)] = facts(thing)
    lines = (f"{json.dumps(own)}: {json.dumps(known)}" for own, known in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
