"""Which treatments can be given after a history, and what a regime gives among them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from causalbrl.causal.rules import Seen, describe, prescribe, tabulate
from causalbrl.causal.watching import ask
from causalbrl.errors import DataError, ModelError, listing
from causalbrl.numerics.arrays import Bools, Floats
from causalbrl.records.levels import Label, Levels

History = Mapping[str, Label]


def exit_before(treatment: str) -> str:
    return f"left before {treatment}"


class Menus:
    """Someone who has left gets no treatment, which is coded as the first."""

    def __init__(
        self,
        treatments: Sequence[Levels],
        available: Mapping[str, Callable[[History], Iterable[Label]]],
        exits: Sequence[str],
    ) -> None:
        self.treatments, self.exits = treatments, exits
        self.offers = [available.get(levels.name) for levels in treatments]
        self.restricted = [stage for stage, offer in enumerate(self.offers) if offer]

    def has_left(self, stage: int, history: History) -> bool:
        return bool(stage and self.exits and history.get(self.exits[stage - 1]))

    def available(self, stage: int, history: History) -> dict[int, float]:
        offer, levels = self.offers[stage], self.treatments[stage]
        if self.has_left(stage, history):
            return {0: 1.0}
        if offer is None:
            return dict.fromkeys(range(len(levels)), 1.0)
        try:
            labels = ask(offer, history)
        except KeyError as error:
            raise ModelError(
                f"available= for {levels.name} looks up {error}, which is not seen before it."
            ) from error
        if (
            isinstance(labels, str)
            or not isinstance(labels, Iterable)
            or not (labels := list(labels))
        ):
            raise ModelError(
                f"available= must list at least one value of {levels.name}, not {labels!r}."
            )
        try:
            return dict.fromkeys(map(levels.code, labels), 1.0)
        except DataError as error:
            raise DataError(
                f"In available=, {error} List it in levels= if nobody got it."
            ) from None

    def available_at(self, stage: int, columns: Mapping[str, Seen], size: int) -> Bools:
        shape = size, len(self.treatments[stage])
        return tabulate(partial(self.available, stage), columns, columns, shape) > 0

    def check(self, stage: int, history: History, code: int) -> None:
        if self.offers[stage] and code not in (codes := self.available(stage, history)):
            levels = self.treatments[stage]
            raise DataError(
                f"{levels.name}={levels[code]!r} is not available after "
                f"{describe(history) or 'an empty history'}. Only "
                f"{listing(levels[other] for other in codes)} can be given there."
            )

    def give(self, stage: int, rule: Any, history: History) -> dict[int, float]:
        """The chance of each treatment, by code."""
        if self.has_left(stage, history):
            return {0: 1.0}
        chances = prescribe(rule, history, self.treatments[stage])
        for code in chances:
            self.check(stage, history, code)
        return chances

    def give_at(self, stage: int, rule: Any, columns: Mapping[str, Seen], size: int) -> Floats:
        """The same for many histories. A fitted rule does them all at once."""
        if hasattr(rule, "give_at"):
            return rule.give_at(
                columns, self.available_at(stage, columns, size), self.treatments[stage]
            )
        shape = size, len(self.treatments[stage])
        return tabulate(partial(self.give, stage, rule), columns, columns, shape)
