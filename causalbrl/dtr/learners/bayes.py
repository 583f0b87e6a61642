"""BayesDTR: posteriors from confounded records, and optimism about what is still in doubt."""

from typing import Any

import numpy as np

from causalbrl.dtr.bounds import DTRBounds, dtr_bounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.base import Learner, checked_design
from causalbrl.dtr.learners.boxes import bounds_for, boxes
from causalbrl.dtr.learners.index import Workspace
from causalbrl.dtr.learners.posterior import bring_up_to_date, logged_scatter, new_posterior
from causalbrl.dtr.learners.resemblance import VIEWS, priors
from causalbrl.dtr.learners.tallies import new_tallies
from causalbrl.dtr.regime import Regime
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.seeds import streams

CONFIDENCE = 0.999  # of the bounds that cap its optimism


class BayesDTR(Learner):
    """Learns a regime online, and with it how far confounded `records` can be trusted.

    The records must come from the same population, but anything may have chosen their treatments.

    >>> dtr = cb.DTR([([], "X")], "Y")
    >>> records = {"X": ["a", "a", "b", "b"], "Y": [0, 1, 0, 1], "n": [700, 100, 50, 150]}
    >>> learner = cb.BayesDTR(dtr, records, weights="n", seed=0)
    >>> learner.act({})
    'b'
    """

    def __init__(
        self, dtr: DTR, records: Any = None, weights: str | None = None, *, seed: int | None = None
    ) -> None:
        checked_design(dtr, "BayesDTR")
        if isinstance(records, DTRBounds) and weights is None:
            limits: Any = bounds_for(dtr, records)
        else:
            limits = None if records is None else dtr_bounds(dtr, records, weights)
        self.bounds = limits
        super().__init__(dtr if limits is None else limits.dtr)
        tree, best_end = self.tree, int(not dtr.minimize)
        rows, widened = (limits and limits.rows(level) for level in (None, CONFIDENCE))
        logged = new_tallies(tree, rows)
        scatter = logged_scatter(tree, logged)
        dispersion = 1.0 if dtr.scale.is_binary else min(scatter[0] / scatter[1], 1.0)
        prior, first = (
            priors(tree, rows, logged, dispersion, best_end),
            logged.arrivals[tree.nodes(0)] + 1,
        )
        space = Workspace._make(
            [
                dtr.scale.is_binary,
                best_end,
                prior.ravel(),
                np.append(first, first.sum()),
                boxes(tree, widened)[1],
                *np.zeros((2, len(VIEWS))),
                *np.zeros((4, tree.node_start[-1])),
                *np.zeros((3, tree.arm_start[-1])),
                streams(seed),
            ]
        )
        self._start(new_posterior(tree, prior, scatter, dispersion), space)

    def trust(self) -> dict[str, float]:
        """The chance of each view of how those treated otherwise compare with the records."""
        weights = self._current().space.weight.tolist()
        return {view.name: weight for view, weight in zip(VIEWS[1:], weights[1:], strict=True)}

    def regime(self) -> Regime:
        return Learner.regime(self._current())

    def _current(self) -> "BayesDTR":
        """A copy whose rows are all up to date, so that asking does not change how this acts."""
        twin = self.copy()
        bring_up_to_date(twin.known, twin.tree, twin.space)
        return twin

    def _expected(self, stage: int, gain: Floats) -> Floats:
        return (self.tree.rows(self.space.chance, stage) * self.tree.rows(gain, stage)).sum(axis=1)

    def _unchanging(self) -> list[Any]:
        return [*super()._unchanging(), self.bounds, self.space.prior, self.space.upper]
