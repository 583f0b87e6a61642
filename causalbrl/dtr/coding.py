"""Between histories as users write them, and the numbers of their states and treatments."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from causalbrl.causal.histories import StageShape
from causalbrl.dtr.menus import Menus
from causalbrl.errors import DataError, LimitError, suggestion
from causalbrl.records.levels import Label, Levels

MOST_STATES = 2**36


class Coding:
    """A stage's *state* numbers its covariates jointly, the last one varying fastest."""

    def __init__(
        self,
        stages: Sequence[tuple[Sequence[str], str]],
        levels: Mapping[str, Levels],
        randomized: Sequence[str],
        menus: Menus,
    ) -> None:
        self.menus, self.restricted = menus, menus.restricted
        self.available_at, self.check_available = menus.available_at, menus.check
        self.covariates = [[levels[name] for name in seen] for seen, _ in stages]
        self.treatments = [levels[treatment] for _, treatment in stages]
        self._steps = [
            [(levels.name, len(levels), levels) for levels in step]
            for seen, given in zip(self.covariates, self.treatments, strict=True)
            for step in (seen, [given])
        ]
        self._lengths = [len(self.seen_before(stage)) for stage in range(len(stages))]
        self.shapes = [
            StageShape(math.prod(map(len, seen)), len(given), given.name in randomized, bool(seen))
            for seen, given in zip(self.covariates, self.treatments, strict=True)
        ]
        for shape, given in zip(self.shapes, self.treatments, strict=True):
            if shape.states > MOST_STATES:
                raise LimitError(
                    f"The covariates before {given.name} have {shape.states:,} joint values, past "
                    f"the limit of {MOST_STATES:,}. Use fewer, or summarise them in a score."
                )

    def seen_before(self, stage: int) -> list[Levels]:
        pairs = zip(self.covariates[: stage + 1], self.treatments, strict=False)
        return [levels for seen, given in pairs for levels in (*seen, given)][:-1]

    def state(self, stage: int, codes: Mapping[str, Any]) -> Any:
        """The state for the covariates' codes, which may be arrays."""
        state = 0
        for levels in self.covariates[stage]:
            state = state * len(levels) + codes[levels.name]
        return state

    def covariate_codes(self, stage: int, state: Any) -> list[tuple[Levels, Any]]:
        """The inverse of `state`."""
        codes = []
        for levels in reversed(self.covariates[stage]):
            state, code = divmod(state, len(levels))
            codes.append((levels, code))
        return codes[::-1]

    def states(self, stage: int) -> Iterator[dict[str, Label]]:
        """Every state's labels, in order."""
        seen = self.covariates[stage]
        for labels in product(*(levels.labels for levels in seen)):
            yield {levels.name: label for levels, label in zip(seen, labels, strict=True)}

    def history(self, path: Sequence[int]) -> dict[str, Label]:
        """The labels along a path: state, treatment, state, ..."""
        history = {}
        for position, number in enumerate(path):
            stage, is_treatment = divmod(position, 2)
            if is_treatment:
                history[self.treatments[stage].name] = self.treatments[stage][number]
            else:
                history |= {v.name: v[code] for v, code in self.covariate_codes(stage, number)}
        return {n: label for n, label in history.items() if label or n not in self.menus.exits}

    def path(self, history: Mapping[str, Label], length: int) -> list[int]:
        """The first `length` steps of a history: the inverse of `history`."""
        path = []
        for step in self._steps[:length]:
            number = 0
            for name, size, levels in step:
                number *= size
                if name in history or name not in self.menus.exits:
                    number += levels.code(look_up(history, name))
            path.append(number)
        return path

    def treatments_given(self, history: Mapping[str, Label]) -> int:
        """How many treatments a history holds. It may hold nothing from beyond the next one."""
        if not hasattr(history, "keys") or hasattr(history, "columns"):
            raise DataError(
                f"A history is a dict from one patient's variables to labels, not a "
                f"{type(history).__name__}."
            )
        given = 0
        while given < len(self.treatments) and self.treatments[given].name in history:
            given += 1
        for stage in range(given + 1, len(self.treatments)):
            for levels in (*self.covariates[stage], self.treatments[stage]):
                if levels.name in history:
                    look_up(history, self.treatments[given].name)
        if given < len(self.treatments) and len(history) > self._lengths[given]:
            name = self.treatments[given].name  # any other key is ignored, unless it is this one
            if name.casefold() in (str(key).strip().casefold() for key in history.keys()):  # noqa: SIM118
                look_up(history, name)
        return given


def look_up(history: Mapping[str, Label], name: str) -> Label:
    try:
        return history[name]
    except KeyError:
        offered = suggestion(name, history.keys()).replace("The choices are", "It has")
        offered = offered.replace("Did you mean", "Is it misspelt as").replace(
            "There are none", "It is empty"
        )
        raise DataError(f"The history has no {name!r}. {offered}") from None
