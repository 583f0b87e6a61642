import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain
from scipy import stats

import causalbrl as cb


def test_a_transition_that_the_prior_rules_out_is_named():
    with pytest.raises(cb.DataError, match=r"state 0, action 1, next state 3\), at position 1"):
        chain.prior("tied").update([0, 0], [0, 1], [1, 3])


@pytest.mark.parametrize("state", [-1, 5, 0.5, "0", None])
def test_an_unknown_state_is_refused(state):
    with pytest.raises(cb.DataError, match=r"(not a known|The) value of the state"):
        chain.prior("full").update([state], [0], [0])


def test_sites_are_checked_by_name_and_value():
    prior = chain.prior("tied")
    with pytest.raises(cb.ModelError, match="Did you mean 'slip'"):
        prior["slipp"]
    with pytest.raises(cb.ModelError, match=r"lie in \[0, 1\]"):
        prior.to_mdp(chain.reward, {"slip": 1.2})
    with pytest.raises(cb.ModelError, match="'slip' has none"):
        prior.to_mdp(chain.reward, {})


def test_sampled_worlds_follow_the_posterior():
    posterior = chain.prior("tied").update([0] * 7, [0] * 7, [0, 0, 1, 1, 1, 1, 1])
    slips = [posterior.sample_mdp(chain.reward, seed).transitions[0, 0, 0] for seed in range(500)]
    assert stats.kstest(slips, stats.beta(3, 6).cdf).pvalue > 0.01


def test_tiny_concentrations_pick_each_corner_equally_often():
    def model():
        row = pyro.sample("row", dist.Dirichlet(torch.full((3,), 1e-3)))
        return lambda state, action: pyro.sample("next", dist.Categorical(row))

    prior = cb.MDPPrior.from_pyro(model, 3, 1)
    rows = np.array([prior.sample(seed)["row"] for seed in range(900)])
    assert (rows.max(axis=1) > 0.999).mean() > 0.97
    assert stats.chisquare(np.bincount(rows.argmax(axis=1))).pvalue > 0.01


def aliased():
    """Action 0 cannot tell outcome 0 from 1, and action 1 cannot tell 1 from 2."""
    odds = pyro.sample("odds", dist.Dirichlet(torch.ones(3)))
    return lambda state, action: (pyro.sample("outcome", dist.Categorical(odds)) > action).long()


def test_aliased_outcomes_are_learned_without_bias():
    actions = np.repeat([0, 0, 1, 1], [2000, 8000, 7000, 3000])
    arrivals = np.repeat([0, 1, 0, 1], [2000, 8000, 7000, 3000])
    posterior = cb.MDPPrior.from_pyro(aliased, 2, 2).update(0 * actions, actions, arrivals)
    assert not posterior.exact
    assert posterior.mean("odds") == pytest.approx([0.2, 0.5, 0.3], abs=1e-3)
    with pytest.raises(cb.ModelError, match="mixture"):
        posterior["odds"]


def test_what_aliasing_hides_stays_uncertain():
    posterior = cb.MDPPrior.from_pyro(aliased, 2, 2).update([0] * 200, [0] * 200, [1] * 200)
    draws = np.array([posterior.sample(seed)["odds"] for seed in range(300)])
    assert stats.kstest(draws[:, 1] / draws[:, 1:].sum(axis=1), "uniform").pvalue > 0.01
