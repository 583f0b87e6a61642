"""The tree of the histories in some records, and users' regimes applied to it."""

from collections.abc import Mapping, Sequence

import numpy as np

from causalbrl.causal.histories import Course, check_arms, grow_tiers, thinnest_arm
from causalbrl.causal.rules import Rules, check_rules, describe
from causalbrl.dtr.coding import Coding
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.menus import exit_before
from causalbrl.dtr.regime import Regime
from causalbrl.errors import LimitError
from causalbrl.numerics.arrays import Bools, Floats, Ints, sums
from causalbrl.records.levels import Label

MOST_COMPARED_HISTORIES = 1_000_000


class Recorded:
    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.coding = cohort, cohort.dtr.coding()
        for levels in self.coding.treatments:
            check_arms(levels, len(cohort))
        stages = range(len(self.coding.shapes))
        states = [
            np.zeros(len(cohort), np.int64) + self.coding.state(k, cohort.values) for k in stages
        ]
        self.tiers = grow_tiers(
            self.coding.shapes, states, [*map(cohort.given, stages)], cohort.weights
        )
        # A row of each node.
        self.examples = [np.empty(len(tier.count), np.int64) for tier in self.tiers]
        for tier, rows in zip(self.tiers, self.examples, strict=True):
            rows[tier.node] = np.arange(len(cohort))

    def available(self, stage: int) -> Bools:
        rows = self.examples[stage]
        return self.cohort.menus.available_at(stage, self.cohort.seen(stage, rows), len(rows))

    def course(self, regime: Rules | None) -> Course:
        """A rule is asked only at the nodes that its regime reaches. None is current practice."""
        if regime is None:
            return Course.natural(self.tiers)
        treatments = self.cohort.dtr.treatments
        check_rules(regime, treatments, needed=treatments)
        chance = [np.ones(1)]
        for stage, tier in enumerate(self.tiers):
            reach, table = chance[-1][tier.parent], np.zeros(tier.count.shape)
            nodes = np.flatnonzero(reach)
            seen = self.cohort.seen(stage, self.examples[stage][nodes])
            table[nodes] = self.cohort.menus.give_at(
                stage, regime[treatments[stage]], seen, len(nodes)
            )
            chance.append((reach[:, None] * table).ravel())
        return Course(chance[1:])

    def history(self, stage: int, arm: int) -> dict[str, Label]:
        levels = self.coding.treatments[stage]
        node, code = divmod(arm, len(levels))
        history = self.cohort.history(stage, self.examples[stage][node])
        if self.cohort.menus.has_left(stage, history):
            first = next(k for k, flag in enumerate(self.cohort.dtr.exits) if flag in history)
            kept = self.cohort.dtr.seen_before(self.cohort.dtr.treatments[first])
            kept += [self.cohort.dtr.treatments[first], self.cohort.dtr.exits[first]]
            return {name: history[name] for name in kept if name in history}
        return history | {levels.name: levels[code]}

    def thinnest_cell(self, courses: Sequence[Course]) -> tuple[str, float]:
        stage, arm, count = thinnest_arm(self.tiers, courses)
        where = describe(self.history(stage, arm))
        for flag in self.cohort.dtr.exits:
            where = where.replace(f"{flag}=True", flag)
        return where, count

    def regime(self, choices: Sequence[Ints]) -> Regime:
        cohort, ranks = self.cohort, []
        for stage, levels in enumerate(self.coding.treatments):
            has_left = cohort.values.get(exit_before(levels.name), 0) if cohort.dtr.exits else 0
            given = sums(cohort.given(stage), cohort.weights * (1 - has_left), len(levels))
            ranks.append(np.argsort(-given, kind="stable").tolist())
        keys = [tier.key for tier in self.tiers]
        return Regime(self.cohort.dtr, choices, keys, ranks, self.cohort.digest)

    def shared(self, regimes: Sequence[Rules], courses: Sequence[Course]) -> list[Floats]:
        """By stage and arm: the chance that two regimes are sure to share, whatever comes next."""
        overlap, shared = _Overlap(regimes[0], regimes[1], self.coding), []
        for stage, (one, other) in enumerate(
            zip(courses[0].chance, courses[1].chance, strict=True)
        ):
            shared.append(np.minimum(one, other))
            for arm in [] if overlap.is_settled(stage) else np.flatnonzero(shared[-1]).tolist():
                shared[-1][arm] = overlap.after(
                    stage, self.history(stage, arm), one[arm], other[arm]
                )
        return shared


class _Overlap:
    """Someone who left both regimes could have gone on to any state, recorded or not."""

    def __init__(self, regime: Rules, other: Rules, coding: Coding) -> None:
        self.coding, self.compared = coding, 0
        self.rules = [(regime[given.name], other[given.name]) for given in coding.treatments]
        self.is_same = [
            regime is other
            or one is two
            or (not callable(one) and not callable(two) and one == two)
            for one, two in self.rules
        ]

    def is_settled(self, stage: int) -> bool:
        return all(self.is_same[stage + 1 :])

    def after(self, stage: int, history: Mapping[str, Label], one: float, other: float) -> float:
        menus, least = self.coding.menus, min(one, other)
        if self.is_settled(stage) or any(history.get(flag) for flag in menus.exits):
            return least
        levels = self.coding.treatments[stage + 1]
        for state in self.coding.states(stage + 1):
            self.compared += 1
            if self.compared > MOST_COMPARED_HISTORIES:
                raise LimitError(
                    f"The regimes agree on over {MOST_COMPARED_HISTORIES:,} histories, the limit "
                    "for comparing them. Where they share a rule, give both the same function."
                )
            longer = {**history, **state}
            first, second = (
                menus.give(stage + 1, rule, dict(longer)) for rule in self.rules[stage + 1]
            )
            both = [
                self.after(
                    stage + 1,
                    longer | {levels.name: levels[code]},
                    one * first[code],
                    other * second[code],
                )
                for code in first.keys() & second.keys()
            ]
            if (least := min(least, sum(both))) == 0:
                break
        return least
