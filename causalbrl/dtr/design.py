"""The design of a treatment problem: what is seen and decided at each stage, and what counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from causalbrl.causal.outcome import Outcome
from causalbrl.causal.rules import Rules
from causalbrl.dtr.coding import Coding
from causalbrl.dtr.menus import Menus, exit_before
from causalbrl.dtr.models import check_against, read_design
from causalbrl.dtr.recommending import recommend
from causalbrl.dtr.regime import Regime
from causalbrl.dtr.truth import Truth
from causalbrl.errors import ModelError, suggestion
from causalbrl.numerics import arguments
from causalbrl.records.levels import Label, Levels

if TYPE_CHECKING:
    import pandas as pd

    from causalbrl.causal.scm import SCM


class DTR:
    """A dynamic treatment problem.

    `stages` lists (what is seen, then the treatment) in order. A higher `outcome` is better,
    unless `minimize`. `levels` lists variables' values, which otherwise come from the records; a
    text outcome must be listed, worst first. A numeric outcome that is not 0/1 needs
    `outcome_range`; values outside it are refused, unless `clip`. `randomized` names the
    treatments that were assigned by chance given the history. `continuous` names numeric
    covariates, which must be binned wherever a table is needed. `available` gives a treatment a
    function from the history to the labels that can be given. With `early_exit`, a record whose
    treatments stop short has ended its course there, and its outcome is final.

    >>> cb.DTR([(["S1"], "X1"), (["S2"], "X2")], outcome="Y", randomized=["X1"])
    DTR(S1 : X1 (randomized) -> S2 : X2 -> maximize Y)
    """

    def __init__(
        self,
        stages: Sequence[tuple[Sequence[str], str]],
        outcome: str,
        levels: Mapping[str, Iterable[Label]] | None = None,
        outcome_range: tuple[float, float] | None = None,
        continuous: Sequence[str] = (),
        randomized: Sequence[str] = (),
        *,
        minimize: bool = False,
        clip: bool = False,
        available: Mapping[str, Callable[[Mapping[str, Label]], Iterable[Label]]] | None = None,
        early_exit: bool = False,
        _is_scored: bool = False,  # a text outcome's order is a model's, and not worst first
    ) -> None:
        self.stages = _checked_stages(stages)
        self.outcome = outcome
        self.treatments = tuple(treatment for _, treatment in self.stages)
        self.covariates = tuple(name for seen, _ in self.stages for name in seen)
        self.variables = (*(n for seen, given in self.stages for n in (*seen, given)), outcome)
        for name in self.variables:
            if not isinstance(name, str):
                raise ModelError(f"Variables are named by text, but the DTR has {name!r}.")
        name, times = Counter(self.variables).most_common(1)[0]
        if times > 1:
            raise ModelError(
                f"The DTR names {name!r} {times} times. List each variable once, where it is first "
                "seen: later stages see the whole history."
            )
        self.randomized = _among("randomized", randomized, self.treatments)
        self.continuous = _among("continuous", continuous, self.covariates)
        levels = levels or {}
        self._levels = {
            name: Levels.of_column(name, levels[name])
            for name in _among("levels", levels, self.variables)
        }
        self.available = dict(available or {})
        for name in _among("available", self.available, self.treatments):
            if not callable(self.available[name]):
                raise ModelError(f"available= needs a function of the history for {name!r}.")
        self.early_exit = bool(early_exit)
        self.exits: tuple[str, ...] = ()  # covariates that were added to mark those who have left
        self.minimize, self.clip = bool(minimize), bool(clip)
        self.outcome_range = None
        if outcome_range is not None:
            self.outcome_range = arguments.interval("outcome_range", outcome_range)
        self.scale = Outcome(outcome, self._levels.get(outcome), self.outcome_range, self.clip)
        if self.scale.is_text and self.minimize and not _is_scored:
            raise ModelError(
                f"{outcome} is text, listed worst first, so minimize= does not apply. To prefer "
                "the other end, reverse its levels."
            )

    @classmethod
    def from_scm(
        cls,
        scm: "SCM",
        treatments: Sequence[str],
        outcome: str,
        outcome_range: tuple[float, float] | None = None,
        *,
        minimize: bool = False,
        clip: bool = False,
    ) -> "DTR":
        """Read the stages, levels and randomised treatments off a model.

        Each treatment sees the observed variables that come before it in the program. A text
        outcome is scored as in the program, 0, 1, ..., and `minimize` prefers the lower scores.
        """
        design = read_design(scm, _names(treatments), outcome, outcome_range, minimize, clip)
        return cls(**design, _is_scored=True)

    @property
    def levels(self) -> dict[str, list[Label]]:
        """The levels that are known."""
        return {name: list(levels.labels) for name, levels in self._levels.items()}

    def is_same(self, other: "DTR") -> bool:
        ours, theirs = (vars(own) | {"_levels": own.levels, "scale": None} for own in (self, other))
        return ours == theirs

    def with_levels(self, found: Mapping[str, Iterable[Label]]) -> "DTR":
        """A copy that takes from `found` the levels that this one lacks."""
        levels = {name: found[name] for name in self.variables if name in found} | self.levels
        return self._with(self.stages, levels, self.exits)

    def with_exits(self) -> "DTR":
        """A copy in which each later stage first sees whether the patient has left."""
        exits = tuple(map(exit_before, self.treatments[1:]))
        later = [
            ((flag, *seen), given)
            for flag, (seen, given) in zip(exits, self.stages[1:], strict=True)
        ]
        return self._with(
            [self.stages[0], *later], self.levels | {n: [False, True] for n in exits}, exits
        )

    def _with(
        self, stages: Any, levels: Mapping[str, Iterable[Label]], exits: tuple[str, ...]
    ) -> "DTR":
        changed = DTR(
            stages,
            self.outcome,
            levels,
            self.outcome_range,
            self.continuous,
            self.randomized,
            minimize=self.minimize,
            clip=self.clip,
            available=self.available,
            early_exit=self.early_exit,
            _is_scored=self.scale.is_text,
        )
        changed.exits = exits
        return changed

    def coding(self) -> Coding:
        """The numbering of states and treatments, for which every level must be known."""
        self.require_discrete()
        for name in self.variables[:-1]:
            if name not in self._levels:
                raise ModelError(
                    f"The values of {name!r} are not known. Give the DTR levels={{{name!r}: "
                    "[...], ...}, or pass bounds= made from records."
                )
        return Coding(self.stages, self._levels, self.randomized, self.menus())

    def menus(self) -> Menus:
        return Menus([self._levels[name] for name in self.treatments], self.available, self.exits)

    def recommend(self, regime: Rules, records: Any) -> "pd.DataFrame":
        """What `regime` gives each row of `records`, with one column a treatment.

        A recorded treatment is part of the next stage's history, and a recommended one stands in
        for one that is not recorded. A stage whose covariates are missing gets None.

        >>> dtr = cb.DTR([(["age"], "X")], "Y", continuous=["age"])
        >>> dtr.recommend({"X": lambda h: h["age"] < 65}, {"age": [50, 80]})["X"].tolist()
        [True, False]
        """
        return recommend(self, regime, records)

    def require_discrete(self) -> None:
        for name in self.continuous:
            raise ModelError(
                f"Covariate {name!r} is continuous, and this needs a table of histories. Bin it "
                "first: with cb.binned in records, or by a pyro.deterministic site in a model. "
                "cb.estimate, and dtr_bounds with gamma=, need no bins."
            )

    def seen_before(self, treatment: str) -> list[str]:
        _among("The regime", [treatment], self.treatments)
        return list(self.variables[: self.variables.index(treatment)])

    def outcome_in(self, scm: "SCM") -> Outcome:
        return check_against(self, scm).scale

    def best_regime_in(self, scm: "SCM", draws: int | None) -> Regime:
        return Truth(scm, self, draws).best_regime()

    def __repr__(self) -> str:
        stages = [
            f"{', '.join(seen)}{' : ' * bool(seen)}{given}"
            + " (randomized)" * (given in self.randomized)
            for seen, given in self.stages
        ]
        goal = f"{'minimize' if self.minimize else 'maximize'} {self.outcome}"
        if self.outcome_range is not None:
            goal += " {} [{:g}, {:g}]".format(
                "clipped to" if self.clip else "in", *self.outcome_range
            )
        return f"DTR({' -> '.join([*stages, goal])})"


def _names(names: Any) -> tuple[Any, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


def _checked_stages(stages: Any) -> tuple[tuple[tuple[str, ...], str], ...]:
    shape = "stages must list (what is seen, the treatment), as in [(['S1'], 'X1'), ([], 'X2')]"
    if not isinstance(stages, list | tuple) or not stages:
        raise ModelError(f"{shape}, not {stages!r}.")
    for stage in stages:
        is_pair = isinstance(stage, list | tuple) and len(stage) == 2
        if not (is_pair and isinstance(stage[0], Iterable | None) and isinstance(stage[1], str)):
            raise ModelError(f"{shape}, but one is {stage!r}.")
    return tuple((_names(seen), treatment) for seen, treatment in stages)


def _among(argument: str, names: Any, allowed: tuple[str, ...]) -> tuple[str, ...]:
    for name in (names := _names(names)):
        if name not in allowed:
            raise ModelError(f"{argument} cannot name {name!r}. {suggestion(name, allowed)}")
    return names
