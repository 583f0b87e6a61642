"""The theory of Araya-López, Thomas and Buffet (2012). It takes rewards to lie in [0, 1]."""

import math
from typing import Any

import numpy as np

from causalbrl.mdp.agents.base import checked_prior
from causalbrl.mdp.lookahead import Lookahead
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.solving import checked_discount, evaluate, policy_chances
from causalbrl.numerics import arguments
from causalbrl.numerics.seeds import streams
from causalbrl.numerics.value import Value, sample_mean
from causalbrl.records.levels import Label


def horizon(epsilon: float, discount: float) -> int:
    """H = ⌈log(ε(1 − γ)) / log γ⌉: all the steps after so many are worth at most ε.

    >>> cb.theory.horizon(0.01, 0.95)
    149
    """
    epsilon = arguments.real("epsilon", epsilon, strict=True)
    if checked_discount(discount, 1.0) == 0:
        return 1
    return max(math.ceil(math.log(epsilon * (1 - discount)) / math.log(discount)), 1)


def optimistic_eta(horizon: int) -> float:
    """Lemma 4.1: with η = H and a flat prior, BOLT's H-step value is at least the Bayes-optimal.

    >>> cb.theory.optimistic_eta(149)
    149.0
    """
    return float(arguments.whole("horizon", horizon))


def optimistic_beta(horizon: int, discount: float = 1.0) -> float:
    """The β that does the same for BEB: 2H(1 − γᴴ)/(1 − γ), which is 2H² without discounting.

    >>> cb.theory.optimistic_beta(10), round(cb.theory.optimistic_beta(149, 0.95))
    (200.0, 5957)
    """
    horizon = arguments.whole("horizon", horizon)
    discount = arguments.real("discount", discount, 0, 1)
    return 2.0 * horizon * (horizon if discount == 1 else (1 - discount**horizon) / (1 - discount))


def bolt_sample_complexity(
    num_states: int, num_actions: int, epsilon: float, discount: float, delta: float = 0.05
) -> float:
    """Theorem 5.1: the order of the steps at which BOLT is over ε from Bayes-optimal.

    It is SAη² log(SA/δ) / (ε(1 − γ))², with η the horizon for ε/2 as in the proof. The paper gives
    no constant, so this is for comparing settings, and is not a count to rely on.

    >>> f"{cb.theory.bolt_sample_complexity(5, 2, 0.1, 0.95):.1e}"
    '2.9e+10'
    """
    eta = optimistic_eta(_half_horizon(epsilon, discount))
    return _complexity(num_states, num_actions, epsilon, discount, delta, eta)


def beb_sample_complexity(
    num_states: int, num_actions: int, epsilon: float, discount: float, delta: float = 0.05
) -> float:
    """Theorem B.1: the same for BEB, with β = 2H² in place of η.

    >>> f"{cb.theory.beb_sample_complexity(5, 2, 0.1, 0.95):.1e}"
    '1.6e+15'
    """
    beta = optimistic_beta(_half_horizon(epsilon, discount))
    return _complexity(num_states, num_actions, epsilon, discount, delta, beta)


def _half_horizon(epsilon: float, discount: float) -> int:
    return horizon(arguments.real("epsilon", epsilon, strict=True) / 2, discount)


def _complexity(
    states: int, actions: int, epsilon: float, discount: float, delta: float, optimism: float
) -> float:
    pairs = arguments.whole("num_states", states) * arguments.whole("num_actions", actions)
    delta = arguments.real("delta", delta, 0, 1, strict=True)
    return pairs * (optimism / (epsilon * (1 - discount))) ** 2 * math.log(pairs / delta)


def bayes_optimal_value(
    prior: MDPPrior, rewards: Any, state: Label, horizon: int, discount: float = 0.95
) -> float:
    """Equation 2, exactly: the most that can be expected in `horizon` steps, learning included.

    >>> from causalbrl.models import chain
    >>> round(cb.theory.bayes_optimal_value(chain.prior("tied"), chain.reward, 0, 2, 1), 4)
    0.2333
    """
    return float(_exact_row(prior, rewards, state, horizon, discount).max())


def bayesian_value(
    prior: MDPPrior,
    rewards: Any,
    policy: Any,
    state: Label,
    discount: float = 0.95,
    *,
    horizon: int | None = None,
    draws: int | None = None,
    seed: int | None = None,
) -> Value:
    """Definition 3.1: a policy's value, averaged over the MDPs that the prior allows.

    The policy is in any form that `cb.evaluate` takes. With a `horizon` and no `draws`, the result
    is exact. Otherwise it is the mean of so many drawn MDPs, by default 1,000, with an `.error`.

    >>> from causalbrl.models import chain
    >>> cb.theory.bayesian_value(chain.prior("tied"), chain.reward, [1] * 5, 0, 1, horizon=2)
    0.2
    """
    chances = policy_chances(checked_prior(prior).space, policy)
    code = prior.space.states.code(state)
    if horizon is not None and draws is None:
        row = _exact_row(prior, rewards, state, horizon, discount, chances)
        return Value(np.where(chances[code] > 0, row, 0.0) @ chances[code])
    count = 1000 if draws is None else arguments.whole("draws", draws, 2)
    worlds = (prior.sample_mdp(rewards, int(own)) for own in streams(seed, count)[:, 0])
    return sample_mean(
        [evaluate(w, chances, discount, 1e-9, horizon=horizon)[code] for w in worlds]
    )


def _exact_row(
    prior: MDPPrior, rewards: Any, state: Label, horizon: int, discount: float, policy: Any = None
) -> Any:
    prior, horizon = checked_prior(prior).tabulated(), arguments.whole("horizon", horizon)
    reward = prior.layout.rewards(rewards)
    tree = Lookahead(prior, reward, checked_discount(discount, np.abs(reward).max(), horizon))
    return tree.q_row(prior.space.states.code(state), horizon, policy)
