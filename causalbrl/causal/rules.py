"""A regime as users write it: for each treatment, a label or a function of the history."""

from collections.abc import Iterable, Mapping
from typing import Any

from causalbrl.errors import DataError, ModelError, suggestion
from causalbrl.records.levels import Label, Levels

Rules = Mapping[str, Any]


def check_rules(regime: Rules, known: Iterable[str], needed: Iterable[str] = ()) -> None:
    if not isinstance(regime, Mapping) or not regime:
        raise ModelError(
            "A regime is a dict from each treatment to a label or to a function of the history, "
            f"not {regime!r}."
        )
    known = list(known)
    for name in regime:
        if name not in known:
            raise ModelError(
                f"The regime treats {name!r}, which is unknown. {suggestion(name, known)}"
            )
    for name in needed:
        if name not in regime:
            raise ModelError(f"The regime has no rule for {name!r}. Every treatment needs one.")


def prescribe(rule: Any, history: Mapping[str, Label], levels: Levels) -> int:
    """The code of the treatment that a rule gives after `history`."""
    try:
        label = rule(history) if callable(rule) else rule
    except KeyError as error:
        key = error.args[0] if error.args else None
        if isinstance(key, str) and key not in history and key not in levels:
            raise ModelError(
                f"The rule for {levels.name} looks up {key!r}, which is not seen before "
                f"{levels.name} is given. {suggestion(key, history)}"
            ) from error
        raise ModelError(f"The rule for {levels.name} has no entry for {key!r}.") from error
    try:
        return levels.code(label)
    except DataError as error:
        raise DataError(
            f"The regime gives a treatment that is not known: {error} To ask about one that "
            "nobody received, list it in levels=."
        ) from None


def describe(history: Mapping[str, Label]) -> str:
    return ", ".join(f"{name}={label}" for name, label in history.items())
