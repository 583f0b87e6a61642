"""Dynamic treatment regimes: their design, bounds and online learners."""
