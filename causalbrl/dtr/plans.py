"""Apply a user's regime to the histories in the records."""

from collections.abc import Mapping, Sequence

import numpy as np

from causalbrl.causal.histories import Tier
from causalbrl.causal.regime_bounds import Plan
from causalbrl.causal.rules import Rules, describe, prescribe
from causalbrl.dtr.coding import Coding
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Bools
from causalbrl.records.levels import Label

UNREACHED = -1
MOST_COMPARED_HISTORIES = 1_000_000


def history_at(coding: Coding, tiers: Sequence[Tier], stage: int, node: int) -> dict[str, Label]:
    path = [int(tiers[stage].state[node])]
    for earlier in reversed(range(stage)):
        arm = int(tiers[earlier + 1].parent[node])
        node, treatment = divmod(arm, tiers[earlier].shape.treatments)
        path = [int(tiers[earlier].state[node]), treatment, *path]
    return coding.history(path)


def plan_of(regime: Rules, coding: Coding, tiers: Sequence[Tier]) -> Plan:
    """The regime's treatment at each node that records reached by following it."""
    plan, followed = [], np.zeros(1, np.int64)
    for stage, (tier, levels) in enumerate(zip(tiers, coding.treatments, strict=True)):
        reached, rule = np.flatnonzero(np.isin(tier.parent, followed)), regime[levels.name]
        choice = np.full(len(tier.parent), UNREACHED)
        if callable(rule):
            histories = (history_at(coding, tiers, stage, node) for node in reached.tolist())
            choice[reached] = [prescribe(rule, history, levels) for history in histories]
        else:
            choice[reached] = prescribe(rule, {}, levels)
        plan.append(choice)
        followed = reached * len(levels) + choice[reached]
    return plan


def thinnest_cell(
    plans: Sequence[Plan], coding: Coding, tiers: Sequence[Tier]
) -> tuple[str, float]:
    """The history on a plan's course where the fewest records took its treatment."""
    cells = []
    for plan in plans:
        for stage, (tier, choice) in enumerate(zip(tiers, plan, strict=True)):
            if len(reached := np.flatnonzero(choice != UNREACHED)):
                node = reached[tier.count[reached, choice[reached]].argmin()]
                cells.append((float(tier.count[node, choice[node]]), stage, node, choice[node]))
    count, stage, node, treatment = min(cells)
    levels = coding.treatments[stage]
    return describe(
        history_at(coding, tiers, stage, node) | {levels.name: levels[treatment]}
    ), count


class Agreement:
    """Finds where two regimes agree for good, over every future and not only the recorded ones.

    Someone who left both regimes could have gone on to any state under them.
    """

    def __init__(self, regime: Rules, other: Rules, coding: Coding) -> None:
        self.coding, self.compared = coding, 0
        self.rules = [(regime[given.name], other[given.name]) for given in coding.treatments]
        self.is_shared = [
            regime is other
            or one is two
            or (not callable(one) and not callable(two) and one == two)
            for one, two in self.rules
        ]

    def nodes(self, tiers: Sequence[Tier], plan: Plan, other: Plan) -> list[Bools]:
        same: list[Bools] = []
        for stage, tier in enumerate(tiers):
            agree = (plan[stage] == other[stage]) & (plan[stage] != UNREACHED)
            inherited = np.zeros(len(agree), bool)
            if stage:
                inherited = same[-1][tier.parent // tiers[stage - 1].shape.treatments]
            for node in np.flatnonzero(agree & ~inherited).tolist():
                agree[node] = self._from(stage, history_at(self.coding, tiers, stage, node))
            same.append(agree)
        return same

    def _from(self, stage: int, history: Mapping[str, Label]) -> bool:
        if all(self.is_shared[stage:]):
            return True
        self.compared += 1
        if self.compared > MOST_COMPARED_HISTORIES:
            raise LimitError(
                f"The regimes agree on over {MOST_COMPARED_HISTORIES:,} histories, the limit for "
                "comparing them. Where they share a rule, give both the same function object."
            )
        levels = self.coding.treatments[stage]
        one, two = (prescribe(rule, dict(history), levels) for rule in self.rules[stage])
        if one != two or all(self.is_shared[stage + 1 :]):
            return one == two
        treated = {**history, levels.name: levels[one]}
        return all(
            self._from(stage + 1, treated | state) for state in self.coding.states(stage + 1)
        )
