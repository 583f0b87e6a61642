"""Every agent in a small world and a large one, against Python loops that replan with peers."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from causalbrl.models import chain, marble_maze, river_swim
from quantecon.markov import DiscreteDP

import causalbrl as cb
from benchmarks.solving import scattered
from benchmarks.timing import Comparison, measure, seconds

PLANNERS = "Exploit", "Boltzmann", "BEB", "BOLT", "VarianceBonus", "RMax", "MBIEEB"


def replanning(world: cb.MDP, steps: int, period: int | None = None) -> None:
    """EXPLOIT on QuantEcon or, with a period, PSRL. It knows which transitions are possible."""
    (truth, _), draw = world.to_arrays(sparse=True), np.random.default_rng(0)
    pairs = np.divmod(np.arange(truth.shape[0]), world.num_actions)
    model = DiscreteDP(world.rewards.ravel(), truth.copy(), 0.95, *pairs)
    counts, values, state = np.ones(truth.nnz), np.zeros(world.num_states), 0
    for step in range(steps):
        if step % (period or 1) == 0:
            odds = draw.gamma(counts) if period else counts
            totals = np.add.reduceat(odds, truth.indptr[:-1])
            model.Q.data[:] = odds / totals.repeat(np.diff(truth.indptr))
            solution = model.solve("mpi", v_init=values, epsilon=0.038 if period else 0.38)
            values = solution.v
        first, last = truth.indptr[state * world.num_actions + solution.sigma[state] :][:2]
        taken = first + truth.data[first : last - 1].cumsum().searchsorted(draw.random())
        counts[taken], state = counts[taken] + 1, truth.indices[taken]


def stepped(agent, world: cb.MDP, steps: int, trials: int = 1):
    return measure(partial(cb.run, agent, world, steps, trials, 0, workers=1), steps * trials)


def compare() -> Iterator[Comparison]:
    warnings.simplefilter("ignore", cb.CausalBRLWarning)
    large = scattered(2000, 5)
    for world, steps, trials in (river_swim.world(), 1000, 100), (large, 2000, 1):
        prior, rewards = cb.MDPPrior.sparse(world), world.rewards
        size = f"{world.num_states:,} states"
        exploit = "EXPLOIT on QuantEcon", seconds(partial(replanning, world, 300), 300)
        psrl = "PSRL on QuantEcon", seconds(partial(replanning, world, 2000, 20), 2000)
        for name in *PLANNERS, "PSRL", "BOSS":
            ours = stepped(getattr(cb, name)(prior, rewards), world, steps, trials)
            yield Comparison(f"{name}, {size}", ours, *(exploit if name in PLANNERS else psrl), 2)
        flat = cb.BOLT(cb.MDPPrior.flat(world.num_states, world.num_actions), rewards)
        yield Comparison(f"BOLT, flat prior, {size}", stepped(flat, world, steps, trials), *exploit)
        drawing = partial(np.random.default_rng(0).gamma, np.ones((1000, len(world.chance))))
        ours = stepped(cb.BAMCP(prior, rewards), world, 100)
        yield Comparison(f"BAMCP, {size}", ours, "NumPy drawing its 1,000 models", seconds(drawing))

    prior, maze = marble_maze.cluster_prior(), marble_maze.world()
    psrl = "PSRL on QuantEcon, no clusters", seconds(partial(replanning, maze, 2000, 20), 2000)
    ours = stepped(cb.BOSS(prior, marble_maze.reward), maze, 2000)
    yield Comparison("BOSS, cluster prior, 36 states", ours, *psrl)
    for horizon in 4, 8:

        def exact(horizon: int = horizon, prior: cb.MDPPrior = chain.prior("semi")) -> None:  # noqa: B008
            cb.BayesOptimal(prior, chain.reward, horizon).act(0)

        search = cb.BAMCP(chain.prior("semi"), chain.reward, 10_000, horizon=horizon)
        peer = "BAMCP, 10,000 simulations", seconds(partial(search.act, 0))
        yield Comparison(f"`BayesOptimal`, Chain, horizon {horizon}", measure(exact), *peer)
