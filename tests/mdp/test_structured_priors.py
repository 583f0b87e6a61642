"""Aliased outcomes, observed draws and clusters, each against a sum over all that is hidden."""

from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain, inventory, marble_maze, queueing
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

import causalbrl as cb


def log_beta(counts):
    return gammaln(counts).sum(-1) - gammaln(np.sum(counts, -1))


def aliased(concentration=1.0):
    """Action 0 cannot tell outcome 1 from 2, and action 1 cannot tell 0 from 1."""
    odds = pyro.sample("odds", dist.Dirichlet(concentration * torch.ones(3)))
    return lambda state, action: (pyro.sample("outcome", dist.Categorical(odds)) > action).long()


def mixture(concentration, zeros, upper, lower):
    """The weights and counts of the exact posterior, with the log of their total."""
    splits = np.array(list(product(range(upper + 1), range(lower + 1))))
    ones, also = splits.T
    counts = np.column_stack([zeros + lower - also, ones + also, upper - ones]) + concentration
    ways = stats.binom.logpmf(splits, [upper, lower], 0.5).sum(1) + (upper + lower) * np.log(2)
    logs = ways + log_beta(counts) - log_beta(np.full(3, concentration))
    total = np.logaddexp.reduce(logs)
    return np.exp(logs - total), counts, total


@pytest.mark.parametrize("concentration", [1.0, 1e-3])
def test_aliased_draws_and_likelihood_match_the_exact_mixture(concentration):
    prior = cb.MDPPrior.from_pyro(lambda: aliased(concentration), 2, 2)
    actions, arrivals = np.repeat([[0, 0, 1], [0, 1, 0]], [2, 12, 9], axis=1)
    posterior = prior.update(0 * actions, actions, arrivals)
    weights, counts, total = mixture(concentration, 2, 12, 9)
    draws = posterior.sample(0, draws=3000)["odds"]
    assert draws.mean(0) == pytest.approx(weights @ counts / counts[0].sum(), abs=0.015)
    likelihood = posterior.log_marginal_likelihood(seed=0)
    assert abs(likelihood - total) < likelihood.error < 1


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.booleans()), max_size=20))
def test_the_marginal_likelihood_is_the_product_of_the_predictions(seen):
    steps = [(s, a, min(s + 1, 4) * advances) for s, a, advances in seen]
    for prior in PRIORS:
        expected = 0.0
        for step in steps:
            expected += np.log(prior.mean_transitions()[step])
            prior = prior.update(*([part] for part in step))
        assert prior.log_marginal_likelihood() == pytest.approx(expected)
        assert prior.log_marginal_likelihood().exact


def half_known():
    slip = pyro.sample("slip", dist.Beta(2.0, 1.0))
    return lambda state, action: chain.move(state, action, torch.where(action == 0, slip, 0.3))


PRIORS = [
    cb.MDPPrior.from_pyro(half_known, 5, 2),
    cb.MDPPrior.flat(5, 2),
    cb.MDPPrior.sparse(chain.world(), 0.5),
]


def test_an_observed_demand_is_counted_even_when_the_shop_is_empty():
    prior = inventory.prior()
    posterior = prior.update([0, 2, 1], [0, 0, 4], [0, 0, 2], outcomes={"demand": [7, 4, None]})
    gained = posterior["odds"].concentration - prior["odds"].concentration
    assert gained.numpy() == pytest.approx(np.bincount([7, 4, 3], minlength=11), abs=1e-6)
    assert not prior.update([2], [0], [0]).exact
    with pytest.raises(cb.DataError, match="does not go with demand=1"):
        prior.update([2], [0], [0], outcomes={"demand": [1]})


def test_seeing_one_of_two_draws_can_settle_both():
    posterior = queueing.prior().update([3], ["fast"], [3], outcomes={"arrived": [1]})
    assert [posterior.mean(site) for site in ("arrival", "slow", "fast")] == [2 / 3, 0.5, 2 / 3]


def test_a_site_under_a_plate_is_observed_as_a_list():
    def model():
        heads = pyro.sample("heads", dist.Beta(1.0, 1.0).expand([2]))
        return lambda state, action: pyro.sample("coins", dist.Bernoulli(heads)).sum()

    posterior = cb.MDPPrior.from_pyro(model, 3, 1).update(
        [0], [0], [1], outcomes={"coins": [[0, 1]]}
    )
    assert posterior.mean("heads") == pytest.approx([1 / 3, 2 / 3])


def test_run_shows_agents_what_the_world_observes():
    prior, shown = inventory.prior(), inventory.world(shows_demand=True)
    assert shown.transitions == pytest.approx(inventory.world().transitions)
    agent = cb.Exploit(prior, inventory.reward)
    seeing, blind = (cb.run(agent, w, 300, 40, seed=0).mean for w in (shown, inventory.world()))
    best = cb.solve(shown, 1, horizon=300).values[0]
    assert blind < 0.96 * best < seeing < 1.02 * best


def test_rewards_and_ends_are_part_of_the_outcome():
    def model():
        odds = pyro.sample("odds", dist.Dirichlet(torch.ones(3)))

        def step(state, action):
            luck = pyro.sample("luck", dist.Categorical(odds))
            return cb.Transition(state, torch.tensor([0.1, 0.7, 0.7])[luck], terminated=luck == 2)

        return step

    prior = cb.MDPPrior.from_pyro(model, 1, 1)
    posterior = prior.update(*[[0, 0]] * 3, rewards=[0.1, 0.7], terminated=[None, True])
    assert posterior["odds"].concentration.tolist() == [2, 1, 2]
    world = prior.to_mdp(None, {"odds": [0.5, 0.25, 0.25]})
    assert cb.solve(world, 0.8).values == pytest.approx([0.4 / (1 - 0.8 * 0.75)])
    with pytest.raises(cb.DataError, match="whether it terminated"):
        prior.update([0], [0], [0], rewards=[0.7])
    with pytest.raises(cb.ModelError, match="gives the rewards itself"):
        cb.BOLT(prior, [[1.0]])


def test_a_gamma_poisson_prior_is_refused_with_the_way_out():
    def model():
        pyro.sample("rate", dist.Gamma(2.0, 1.0))

    for program in model, lambda: lambda s, a: pyro.sample("demand", dist.Poisson(2.0)):
        with pytest.raises(cb.ModelError, match="Dirichlet centred on a truncated Poisson"):
            cb.MDPPrior.from_pyro(program, 3, 1)


def test_a_posterior_goes_back_into_pyro():
    posterior = queueing.prior().update([3, 3, 5], ["fast", "fast", "slow"], [2, 3, 6])
    sites = posterior.distributions(draws=2000, seed=0)
    assert isinstance(sites["slow"], dist.Beta)
    assert sites["slow"].mean == pytest.approx(1 / 3)
    # Of Beta(2, 1) × Beta(2, 2), both draws or neither happened, with odds of 2 to 1.
    assert sites["fast"].mean == pytest.approx(2 / 3 * 3 / 4 + 1 / 3 * 2 / 4, abs=0.02)
    with torch.random.fork_rng():
        assert 0 < pyro.sample("fast", sites["fast"]) < 1


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for at in range(len(rest)):
            yield [*rest[:at], [items[0], *rest[at]], *rest[at + 1 :]]


def exact_clusters(counts, novelty):
    """The marginal likelihood, the means and the chances of being together, over all partitions."""
    size = len(counts)
    total, means, together = 0.0, np.zeros(counts.shape), np.zeros((size, size))
    for partition in partitions(list(range(size))):
        pooled = [1 + counts[cluster].sum(0) for cluster in partition]
        weight = np.exp(
            sum(np.log(novelty) + gammaln(len(cluster)) for cluster in partition)
            - gammaln(novelty + size)
            + gammaln(novelty)
            + sum((log_beta(own) - log_beta(np.ones_like(own))).sum() for own in pooled)
        )
        total += weight
        for cluster, own in zip(partition, pooled, strict=True):
            means[cluster] += weight * own / own.sum(-1, keepdims=True)
            together[np.ix_(cluster, cluster)] += weight
    return total, means / total, together / total


def by_state():
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(4, 2, 3)))

    def step(state, action):
        moves = pyro.sample("moves", dist.Categorical(odds[state, action]))
        return torch.where(state == 3, moves.clamp(max=1), moves)  # the last state aliases two

    return step


def test_the_cluster_prior_matches_a_sum_over_all_partitions():
    counts = np.zeros((4, 2, 3), int)
    counts[:3] = [[[6, 1, 0], [0, 2, 2]], [[4, 0, 1], [0, 1, 3]], [[0, 1, 5], [2, 0, 0]]]
    steps = np.repeat(np.nonzero(counts), counts[counts > 0], axis=1)
    posterior = cb.MDPPrior.from_pyro(by_state, 4, 2).clustered("odds", 0.7).update(*steps)
    total, means, together = exact_clusters(counts, 0.7)
    assert posterior.mean("odds") == pytest.approx(means, abs=0.015)
    assert posterior.mean_transitions()[:3, :, :3] == pytest.approx(means[:3], abs=0.015)
    assert posterior.together() == pytest.approx(together, abs=0.04)
    likelihood = posterior.log_marginal_likelihood(seed=0)
    assert abs(likelihood - np.log(total)) <= likelihood.error < 0.1

    # Three ambiguous steps of the last state: each was outcome 1 or 2.
    parts = []
    for ones, ways in enumerate([1, 3, 3, 1]):
        counts[3, 0] = 0, ones, 3 - ones
        total, means, _ = exact_clusters(counts, 0.7)
        parts.append((ways * total, means))
    expected = sum(weight * means for weight, means in parts) / sum(weight for weight, _ in parts)
    posterior = posterior.update([3] * 3, [0] * 3, [1] * 3)
    assert posterior.mean("odds") == pytest.approx(expected, abs=0.025)
    assert posterior.sample(0, draws=600)["odds"].mean(0) == pytest.approx(expected, abs=0.035)
    with pytest.raises(cb.ModelError, match="needs each step's outcome"):
        posterior.log_marginal_likelihood()


def test_clusters_speed_up_learning_in_the_maze():
    clustered, world = marble_maze.cluster_prior(), marble_maze.world()
    apart = cb.MDPPrior.from_pyro(marble_maze.by_cell, **marble_maze.SPACE)
    sharing, alone = (
        cb.run(cb.PSRL(prior, marble_maze.reward), world, 1500, trials=8, seed=0)
        for prior in (clustered, apart)
    )
    assert sharing.confidence_interval()[0] > alone.confidence_interval()[1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cb.MDPPrior.flat(3, 2, 0), "concentration must be"),
        (lambda: cb.MDPPrior.flat(3), "num_actions or actions"),
        (lambda: cb.MDPPrior.flat(3, 2, rewards=np.ones((3, 2))), "Known rewards go to the agent"),
        (lambda: cb.MDPPrior.flat(10**7, 2), "pass the limit"),
        (lambda: cb.MDPPrior.sparse(np.zeros((2, 1, 2))), "no available action"),
        (lambda: chain.prior("tied").clustered("slip"), "first axis of items"),
        (lambda: chain.prior("semi").clustered("slips"), "Did you mean 'slip'"),
        (lambda: PRIORS[1].update([0], [0], [0, 1]), "equally long"),
        (lambda: PRIORS[2].update([0], [0], [3]), "can only lead to 0, 1"),
    ],
)
def test_bad_priors_are_refused(make, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        make()
