"""Tracing, updating and sampling priors, and bounds from an MDP's logs."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import gymnasium
import numpy as np
import pyro
import pyro.distributions as dist
import torch
from causalbrl.models import grid, inventory
from scipy import stats

import causalbrl as cb
from benchmarks.solving import ACTIONS, dense
from benchmarks.timing import Comparison, beside, measure, seconds


def warehouse(size: int):
    """Plain Python on labels, which no two states can run together."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(2, 3)))

    def step(shelves, side):
        change = int(pyro.sample("change", dist.Categorical(odds[side]))) - 1
        stock = min(max(shelves[side] + change, 0), size - 1)
        return (stock, shelves[1]) if side == 0 else (shelves[0], stock)

    return step


def replays(step, cases: list) -> float:
    """The time for Pyro to trace one step."""
    return seconds(lambda: [pyro.poutine.trace(step).get_trace(*own) for own in cases], len(cases))


def tracing() -> Iterator[Comparison]:
    peer = "`poutine.trace`, once a path"
    for size in 10, 50:
        shelves = list(product(range(size), repeat=2))
        job = partial(
            cb.MDPPrior.from_pyro, partial(warehouse, size), states=shelves, actions=[0, 1]
        )
        each = replays(warehouse(size), [(state, 0) for state in shelves[:100]])
        yield Comparison(
            f"Trace plain Python, {size**2:,} states", measure(job), peer, each * 6 * size**2
        )
    for size in 10, 300:
        each = replays(grid.tied(size), [tuple(pair) for pair in torch.randint(4, (100, 2))])
        ours = measure(partial(grid.prior, size))
        yield Comparison(f"Trace tensor code, {size**2:,} states", ours, peer, each * 12 * size**2)


def posteriors(states: int, steps: int) -> Iterator[Comparison]:
    generator, world = np.random.default_rng(0), dense(states)
    log = generator.integers([states, ACTIONS, states], size=(steps, 3)).T.copy()
    size, counts = f"{states} states, {steps:,} steps", np.ones((states, ACTIONS, states))
    counting = "`numpy.add.at`", partial(np.add.at, counts, tuple(log), 1)
    prior = cb.MDPPrior.sparse(world)
    yield beside(f"`update`, {size}", partial(prior.update, *log), *counting)
    posterior = prior.update(*log)
    drawing = "`Generator.gamma`", partial(generator.gamma, counts, size=(20, *counts.shape))
    yield beside(f"`sample`, 20 draws, {states} states", partial(posterior.sample, 0, 20), *drawing)
    quantiles = partial(stats.beta.interval, 0.95, counts, counts.sum(-1, keepdims=True) - counts)
    yield beside(f"`to_frame`, {states} states", posterior.to_frame, "SciPy's `beta`", quantiles)
    bound = partial(cb.mdp_bounds, *log, states, ACTIONS)
    yield beside(
        f"`mdp_bounds` and intervals, {size}",
        lambda: bound().confidence_interval(),
        "SciPy's `beta`",
        lambda: (counting[1](), quantiles()),
    )
    robust, plain = partial(bound().safest, 0.95, world.rewards), partial(cb.solve, world)
    yield beside(f"`MDPBounds.safest`, {states} states", robust, "`solve`, with no bounds", plain)


def compare() -> Iterator[Comparison]:
    yield from tracing()
    yield from posteriors(10, 1000)
    yield from posteriors(200, 1_000_000)
    for steps in 100, 1000:
        stock, left = np.full(steps, 4), np.random.default_rng(0).integers(3, size=steps)
        posterior = inventory.prior().update(stock, 0 * stock, left)
        name = f"Marginal likelihood, {steps:,} steps, a third ambiguous"
        drawing = partial(np.random.default_rng(0).random, (4000, steps))
        yield beside(
            name, posterior.log_marginal_likelihood, "a draw for each particle and step", drawing
        )
    for name in "FrozenLake-v1", "Taxi-v4":
        job, making = (
            partial(cb.MDP.from_gymnasium, gymnasium.make(name)),
            partial(gymnasium.make, name),
        )
        yield beside(f"`from_gymnasium`, {name}", job, "`gymnasium.make`", making)
