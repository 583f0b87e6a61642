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

__all__ = [
    "bayes_optimal_value",
    "bayesian_value",
    "beb_sample_complexity",
    "bolt_sample_complexity",
    "horizon",
    "optimistic_beta",
    "optimistic_eta",
]
