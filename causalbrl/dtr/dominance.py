"""The treatments that the records rule out, by backward induction on each history's bounds."""

from functools import partial

import numpy as np
import pandas as pd

from causalbrl.causal.histories import Tier
from causalbrl.causal.row_bounds import RowBounds
from causalbrl.causal.rules import describe
from causalbrl.dtr.plans import Recorded
from causalbrl.numerics.arrays import Floats, sums


def ruled_out(recorded: Recorded, rows: RowBounds) -> pd.DataFrame:
    dtr, tiers = recorded.cohort.dtr, recorded.tiers
    low, high = rows.outcomes()
    worst, best = (1 - high, 1 - low) if dtr.minimize else (low, high)
    found = []
    for stage in reversed(range(len(tiers))):
        tier, levels, allowed = (
            tiers[stage],
            recorded.coding.treatments[stage],
            recorded.available(stage),
        )
        worst, best = (
            np.where(allowed, end.reshape(allowed.shape), -np.inf) for end in (worst, best)
        )
        safest = worst.max(axis=1)
        for node, code in np.argwhere(allowed & (best < safest[:, None] - 1e-12))[::-1]:
            history = recorded.cohort.history(stage, recorded.examples[stage][node])
            ends = np.array([best[node, code], safest[node]])
            own, other = dtr.scale.unscaled(1 - ends if dtr.minimize else ends)
            better = levels[worst[node].argmax()]
            found.append((describe(history), levels.name, levels[code], own, better, other))
        if stage:
            sure = rows.transition(stage - 1, tier.parent, tier.count.sum(axis=1))[0]
            floor = partial(_floor, tier, sure, tiers[stage - 1].count.size)
            worst, best = floor(safest), 1 - floor(1 - best.max(axis=1))
    columns = ["history", "treatment", "ruled_out", "best_case", "better", "its_worst_case"]
    return pd.DataFrame(found[::-1], columns=columns)


def _floor(tier: Tier, sure: Floats, arms: int, values: Floats) -> Floats:
    """Each arm's least mean of the next nodes' values: what is not `sure` goes to the worst."""
    least = 1.0 * (np.bincount(tier.parent, minlength=arms) == tier.shape.states)
    np.minimum.at(least, tier.parent, values)
    return least + sums(tier.parent, sure * (values - least[tier.parent]), arms)
