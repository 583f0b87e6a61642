"""A regime that causalbrl has worked out, as a table of rules."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from causalbrl.causal.rules import Rules, check_rules, describe
from causalbrl.numerics.arrays import Ints
from causalbrl.records.display import Tabular
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    from causalbrl.dtr.design import DTR

MOST_PRINTED_RULES = 24


class Rule(NamedTuple):
    stage: int
    condition: str  # what was seen at this stage
    decision: str


def rules_in_words(regime: Rules, dtr: "DTR") -> Iterator[Rule]:
    """As `Regime.rules`, for a regime that a user wrote."""
    check_rules(regime, dtr.treatments, needed=dtr.treatments)
    coding = dtr.coding()

    def after(history: dict[str, Label], stage: int) -> Iterator[Rule]:
        levels = coding.treatments[stage]
        for state in coding.states(stage):
            if coding.menus.has_left(stage, state):
                continue
            seen = describe({n: label for n, label in state.items() if n not in dtr.exits})
            chances = coding.menus.give(stage, regime[levels.name], history | state)
            for code, chance in chances.items():
                odds = f" ({chance:.0%})" * (len(chances) > 1)
                yield Rule(stage, seen, f"{levels.name} = {levels[code]}{odds}")
                if stage + 1 < len(dtr.stages):
                    yield from after(history | state | {levels.name: levels[code]}, stage + 1)

    return after({}, 0)


class Regime(Tabular, Mapping[str, Callable[[Mapping[str, Label]], Label]]):
    """Maps each treatment to a function of the history, as a regime that you write does.

    >>> from causalbrl.models import alcohol
    >>> best = alcohol.scm().best_regime(alcohol.dtr())
    >>> best["first"]({"severity": "severe"}) == best.act({"severity": "severe"})
    True
    """

    def __init__(
        self,
        dtr: "DTR",
        choices: Sequence[Ints],
        keys: Sequence[Ints] | None = None,
        otherwise: Sequence[Sequence[int]] | None = None,
        chosen_from: str | None = None,
    ) -> None:
        """`choices` is by stage and node. A node's key is its parent arm · states + its state.

        Without `keys` every node is present. With them, any other node gets the first treatment in
        `otherwise` that is available. `chosen_from` is the digest of the records that chose it.
        """
        self.dtr, self.chosen_from = dtr, chosen_from
        self._coding, self._choices, self._otherwise = dtr.coding(), choices, otherwise
        self._keys = keys or [np.arange(len(stage)) for stage in choices]

    def act(self, history: Mapping[str, Label]) -> Label:
        """The next treatment after `history`."""
        stage = self._coding.treatments_given(history)
        return self._decide(min(stage, len(self) - 1), history)

    def _decide(self, stage: int, history: Mapping[str, Label]) -> Label:
        path, arm = self._coding.path(history, 2 * stage + 1), 0
        for earlier, shape in enumerate(self._coding.shapes[: stage + 1]):
            keys, key = self._keys[earlier], arm * shape.states + path[2 * earlier]
            node = int(np.searchsorted(keys, key))
            if self._otherwise is not None and (node == len(keys) or keys[node] != key):
                allowed = self._coding.menus.available(stage, history)
                code = next(code for code in self._otherwise[stage] if code in allowed)
                return self._coding.treatments[stage][code]
            arm = node * shape.treatments + path[min(2 * earlier + 1, 2 * stage)]
        return self._coding.treatments[stage][self._choices[stage][node]]

    def _paths(self, path: tuple[int, ...] = (), arm: int = 0) -> Iterator[tuple[int, ...]]:
        """The path of each rule that following the regime can reach, depth first."""
        stage = len(path) // 2
        if stage == len(self):
            return
        shape, keys = self._coding.shapes[stage], self._keys[stage]
        for node in range(*np.searchsorted(keys, [arm * shape.states, (arm + 1) * shape.states])):
            if stage and self.dtr.exits and 2 * (keys[node] % shape.states) >= shape.states:
                continue  # the patient has left
            choice = int(self._choices[stage][node])
            yield (longer := (*path, int(keys[node] % shape.states), choice))
            yield from self._paths(longer, node * shape.treatments + choice)

    def to_frame(self) -> pd.DataFrame:
        """One row a rule: a history, whose last filled column is the treatment to give."""
        rules = [self._coding.history(path) for path in self._paths()]
        columns = [name for name in self.dtr.variables[:-1] if name not in self.dtr.exits]
        return pd.DataFrame(rules, columns=columns, dtype=object)

    def rules(self) -> Iterator[Rule]:
        """The rules in words, each followed by those that come after it."""
        for path in self._paths():
            stage, history = len(path) // 2 - 1, self._coding.history(path)
            seen, treatment = self.dtr.stages[stage]
            condition = describe({name: history[name] for name in seen if name in history})
            yield Rule(stage, condition, f"{treatment} = {history[treatment]}")

    def recommend(self, records: Any) -> pd.DataFrame:
        """Each row's treatments: see `DTR.recommend`."""
        return self.dtr.recommend(self, records)

    def __getitem__(self, treatment: str) -> Callable[[Mapping[str, Label]], Label]:
        if treatment not in self.dtr.treatments:
            raise KeyError(treatment)
        return partial(self._decide, self.dtr.treatments.index(treatment))

    def __iter__(self) -> Iterator[str]:
        return iter(self.dtr.treatments)

    def __len__(self) -> int:
        return len(self.dtr.treatments)

    def __eq__(self, other: object) -> bool:
        """Regimes are equal when they have the same rules along the histories that they reach."""
        return isinstance(other, Regime) and self._rules() == other._rules()

    def _rules(self) -> set[frozenset[tuple[str, Label]]]:
        return {frozenset(self._coding.history(path).items()) for path in self._paths()}

    def __repr__(self) -> str:
        lines = ["Regime:"]
        for stage, condition, decision in islice(self.rules(), MOST_PRINTED_RULES + 1):
            lines.append("  " * (stage + 1) + f"if {condition}: " * bool(condition) + decision)
        if len(lines) > MOST_PRINTED_RULES + 1:
            lines[-1] = "  ... (to_frame() has them all)"
        return "\n  ".join(["\n".join(lines), *self._fallback()])

    def _fallback(self) -> list[str]:
        if self._otherwise is None:
            return []
        levels = zip(self._coding.treatments, self._otherwise, strict=True)
        usual = describe({given.name: given[codes[0]] for given, codes in levels})
        return [f"after a history with no records, the commonest: {usual}"]

    def _shown(self) -> tuple[str, pd.DataFrame]:
        caption = "; ".join(["Regime: each row ends in the treatment to give", *self._fallback()])
        return caption, self.to_frame()
