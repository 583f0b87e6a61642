"""`solve` against the faster of QuantEcon and mdpsolver, and BOLT on a grid of 10,000 states."""

from collections.abc import Iterator
from functools import partial

import mdpsolver
import numpy as np
from causalbrl.models import grid
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

import causalbrl as cb
from benchmarks.timing import MOST_REPEATS, Comparison, beside, measure, seconds

TOLERANCE, ACTIONS = 1e-6, 4


def dense(states: int) -> cb.MDP:
    generator = np.random.default_rng(states)
    chances = generator.dirichlet(np.ones(states), (states, ACTIONS))
    return cb.MDP(chances, generator.random((states, ACTIONS)))


def scattered(states: int, successors: int) -> cb.MDP:
    generator, pairs = np.random.default_rng(states), states * ACTIONS
    cells = np.arange(pairs).repeat(successors), generator.integers(states, size=pairs * successors)
    chances = generator.dirichlet(np.ones(successors), pairs).ravel()
    table = sparse.csr_array((chances, cells), (pairs, states))
    return cb.MDP(table, generator.random((states, ACTIONS)))


def quantecon_model(table, rewards: np.ndarray, discount: float) -> DiscreteDP:
    state, action = np.divmod(np.arange(rewards.size), ACTIONS)
    return DiscreteDP(rewards.ravel(), table, discount, state, action)


def quantecon_solution(model: DiscreteDP, tolerance: float, start=None):
    """Its values are within half of its epsilon."""
    return model.solve("mpi", v_init=start, epsilon=2 * tolerance, max_iter=10**6)


def mdpsolver_seconds(world: cb.MDP, discount: float, expected: np.ndarray) -> float:
    """A new model for each solve, since one that has been solved starts from its answer."""
    table = world.to_arrays(sparse=True)[0]

    def nested(column: np.ndarray) -> list:
        rows = [row.tolist() for row in np.split(column, table.indptr[1:-1])]
        return [rows[pair : pair + ACTIONS] for pair in range(0, len(rows), ACTIONS)]

    tables = {"tranMatProbs": nested(table.data), "tranMatColumns": nested(table.indices)}
    times = []
    for update in "standard", "gs":
        models = [mdpsolver.model() for _ in range(1 + MOST_REPEATS)]
        for model in models:
            model.mdp(discount=discount, rewards=world.rewards.tolist(), **tables)
        waiting, settings = iter(models), {"update": update, "parallel": False}
        job = lambda: next(waiting).solve("mpi", TOLERANCE, **settings)  # noqa: B023, E731
        times.append(seconds(job))
        assert np.allclose(models[0].getValueVector(), expected, atol=1e-3)
    return min(times)


def against_solvers(name: str, world: cb.MDP, discount: float, target: float | None) -> Comparison:
    ours = partial(cb.solve, world, discount, TOLERANCE)
    timing = measure(ours)
    table = world.to_arrays(sparse=not world.is_dense)[0].reshape(-1, world.num_states)
    model, expected = quantecon_model(table, world.rewards.copy(), discount), ours().values
    assert np.abs(quantecon_solution(model, TOLERANCE).v - expected).max() <= 2 * TOLERANCE
    peers = {
        "QuantEcon": seconds(partial(quantecon_solution, model, TOLERANCE)),
        "`mdpsolver`": mdpsolver_seconds(world, discount, expected),
    }
    faster = min(peers, key=peers.__getitem__)
    return Comparison(f"`solve`, {name}", timing, faster, peers[faster], target)


def replanning_with_quantecon(size: int, steps: int) -> float:
    """BOLT's optimism is left out, in the peer's favour: this is the mean model."""
    prior, rewards, draw = grid.prior(size), grid.rewards(size), np.random.default_rng(0)
    parts = [prior.to_mdp(rewards, {"odds": odds}).to_arrays(sparse=True)[0] for odds in np.eye(3)]
    table = sum(parts)
    shares = np.column_stack([part[table.nonzero()] for part in parts])
    model, counts, state = quantecon_model(table, rewards, 0.95), np.ones(3), 0
    values = np.zeros(size * size)

    def walk() -> None:
        nonlocal values, state
        for _ in range(steps):
            model.Q.data[:] = shares @ (counts / counts.sum())
            solution = quantecon_solution(model, 0.01 * 0.95 / 0.05, values)  # the agents' own rule
            values, veer = solution.v, draw.choice(3, p=[0.1, 0.8, 0.1])
            state = parts[veer].indices[state * ACTIONS + solution.sigma[state]]
            counts[veer] += 1

    return seconds(walk, steps)


def large_grid(size: int = 100, steps: int = 1000) -> Comparison:
    agent = cb.BOLT(grid.prior(size), grid.rewards(size), eta=7)
    ours = measure(partial(cb.run, agent, grid.world(size), steps, seed=0, workers=1), steps)
    name, peer = f"BOLT step, tied prior, {size * size:,} states", "QuantEcon loop"
    return Comparison(name, ours, peer, replanning_with_quantecon(size, steps // 5), 10)


def others(states: int) -> Iterator[Comparison]:
    world, size = scattered(states, 5), f"sparse {states:,} × 4"
    table, rewards = world.to_arrays(sparse=True)[0], world.rewards.copy()
    build = partial(quantecon_model, table, rewards, 0.95)
    yield beside(f"`cb.MDP`, {size}", partial(cb.MDP, table, rewards), "QuantEcon", build)
    finite = "QuantEcon", partial(backward_induction, build(), 100)
    yield beside(f"`solve`, horizon 100, {size}", partial(cb.solve, world, horizon=100), *finite)
    policy = np.zeros(states, int)
    alone = DiscreteDP(rewards[:, 0].copy(), table[::ACTIONS], 0.95, np.arange(states), policy)
    evaluating = "QuantEcon", partial(quantecon_solution, alone, TOLERANCE)
    yield beside(f"`evaluate`, {size}", partial(cb.evaluate, world, policy), *evaluating)


def compare() -> Iterator[Comparison]:
    yield against_solvers("dense 500 × 4", dense(500), 0.95, 2)
    yield against_solvers("sparse 20,000 × 4, 5 successors", scattered(20_000, 5), 0.95, 2)
    yield against_solvers("100 × 100 grid, γ = 0.99", grid.world(100), 0.99, 2)
    yield against_solvers("dense 30 × 4", dense(30), 0.95, None)
    yield against_solvers(
        "sparse 100,000 × 4, 2 successors, γ = 0.999", scattered(100_000, 2), 0.999, None
    )
    yield large_grid()
    for states in 100, 20_000:
        yield from others(states)
