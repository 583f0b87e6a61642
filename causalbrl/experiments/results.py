"""What `run` returns."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.records.display import Tabular

if TYPE_CHECKING:
    import pandas as pd

SHOWN_CHECKPOINTS = 5


@dataclass(frozen=True, eq=False)
class Result(Tabular):
    """An agent's trials. `curve` is the running total reward at each of `checkpoints`.

    >>> from causalbrl.models import chain
    >>> result = cb.run(cb.BOLT(chain.prior("tied"), chain.reward), chain.world(), 50, trials=3)
    >>> result.total_reward.shape, list(result.to_frame())
    ((3,), ['steps', 'mean', 'low', 'high'])
    """

    total_reward: Floats  # (trials,), undiscounted
    curve: Floats  # (trials, checkpoints)
    checkpoints: Ints

    measure = "total reward"
    unit = "steps"

    @property
    def mean(self) -> float:
        """The mean over trials of where the curve ends."""
        return float(self.curve[:, -1].mean())

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval for `mean`."""
        low, high = self.band(level)
        return float(low[-1]), float(high[-1])

    def band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Student's interval for the mean curve at each checkpoint; infinite for one trial."""
        level = arguments.real("level", level, 0, 1, strict=True)
        trials, mean = len(self.curve), self.curve.mean(axis=0)
        margin: Any = np.inf
        if trials > 1:
            error = self.curve.std(axis=0, ddof=1) / math.sqrt(trials)
            margin = stdtrit(trials - 1, (1 + level) / 2) * error
        return mean - margin, mean + margin

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        """One row a checkpoint: the mean curve and its `band`."""
        import pandas as pd

        low, high = self.band(level)
        mean = self.curve.mean(axis=0)
        return pd.DataFrame({self.unit: self.checkpoints, "mean": mean, "low": low, "high": high})

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        stride = math.ceil(len(self.checkpoints) / SHOWN_CHECKPOINTS)
        return repr(self), self.to_frame().iloc[::-stride].iloc[::-1]

    @property
    def summary(self) -> str:
        """The mean and its interval, in words."""
        length = f"{self.checkpoints[-1]:,} {self.unit}"
        if len(self.curve) == 1:
            return f"{self.measure} {self.mean:.5g}; one trial of {length}, so no interval"
        low, high = self.confidence_interval()
        return (
            f"mean {self.measure} {self.mean:.5g}, 95% interval [{low:.5g}, {high:.5g}]; "
            f"{len(self.curve):,} trials of {length}"
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.summary})"


@dataclass(frozen=True, eq=False, repr=False)
class RegretResult(Result):
    """A learner's trials. `curve` is the running regret, and `total_reward` the outcomes' sum.

    >>> from causalbrl.models import alcohol
    >>> cb.run(cb.PSDTR(alcohol.dtr()), alcohol.scm(), episodes=50, trials=3).regret.shape
    (3,)
    """

    conflicts: Ints  # (trials,): histories at which the trial contradicted a bound or constraint
    model_error: float  # of the model's values, for one episode; 0 when they are exact

    measure = "regret"
    unit = "episodes"

    @property
    def regret(self) -> Floats:
        """Each trial's expected shortfall from the best regime, summed over its episodes."""
        return self.curve[:, -1]
