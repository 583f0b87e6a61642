"""The papers' guarantees, as small functions."""

from causalbrl.theory.bolt import (
    bayes_optimal_value,
    bayesian_value,
    beb_sample_complexity,
    bolt_sample_complexity,
    horizon,
    optimistic_beta,
    optimistic_eta,
)
from causalbrl.theory.dtr import (
    attaining_models,
    gap_regret_bound,
    indistinguishable_models,
    regret_bound,
    regret_lower_bound,
)

__all__ = [
    "attaining_models",
    "bayes_optimal_value",
    "bayesian_value",
    "beb_sample_complexity",
    "bolt_sample_complexity",
    "gap_regret_bound",
    "horizon",
    "indistinguishable_models",
    "optimistic_beta",
    "optimistic_eta",
    "regret_bound",
    "regret_lower_bound",
]
