"""Learners of regimes: each says how it plans, and shares the rest."""
