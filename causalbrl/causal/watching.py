"""Calling a user's function of the history."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from causalbrl.errors import ModelError
from causalbrl.records.levels import TRUTHS, Label
from causalbrl.records.sheets import as_label


def ask(function: Callable[[Mapping[str, Label]], Any], history: Mapping[str, Label]) -> Any:
    """Call it on labels that notice the slips which would quietly give everyone one treatment."""
    answer = function(watched := _Watched(history, {str: _Text, int: _Whole}))
    if watched.has_shown_truth:  # a stand-in would fail `is True`, so it only serves as a check
        try:
            function(_Watched(history, {bool: _Truth}))
        except _Slip:
            raise
        except Exception:
            pass
    return answer


class _Watched(Mapping[str, Label]):
    def __init__(self, history: Mapping[str, Label], kinds: Mapping[type, type]) -> None:
        self.history, self.kinds, self.has_shown_truth = history, kinds, False

    def __getitem__(self, name: str) -> Label:
        label = self.history[name]
        self.has_shown_truth |= type(label) is bool
        return self.kinds[type(label)](label) if type(label) in self.kinds else label

    def __iter__(self) -> Iterator[str]:
        return iter(self.history)

    def __len__(self) -> int:
        return len(self.history)

    def __or__(self, other: Mapping[str, Label]) -> dict[str, Label]:
        return {**self, **other}

    def __repr__(self) -> str:
        return repr(dict(self))


class _Text(str):
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        own, folded = str(self), _folded(self)
        if isinstance(other, str):
            is_slip = own != str(other) and folded == _folded(other)
        else:
            is_slip = isinstance(other, int) and TRUTHS.get(folded, as_label(own)) == int(other)
        if is_slip:
            raise _slip(own, other)
        return own == (str(other) if isinstance(other, str) else other)

    def __ne__(self, other: object) -> bool:
        return self.__eq__(other) ^ True  # which also negates an array

    def __bool__(self) -> bool:
        if self.casefold() in ("no", "false"):
            raise ModelError(
                f"A rule takes the label {str(self)!r} as a truth value, but any text is true. "
                f"Compare it, as in h[name] != {str(self)!r}."
            )
        return len(self) > 0


class _Whole(int):
    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and as_label(str(other)) == int(self):
            raise _slip(int(self), other)
        return int(self) == other

    def __ne__(self, other: object) -> bool:
        return self.__eq__(other) ^ True


class _Truth(_Whole):
    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and TRUTHS.get(_folded(other)) is bool(self):
            raise _Slip(
                f"A rule compares {bool(self)} with {other!r}. A reader such as DuckDB may have "
                f"turned the words into truth values: write {bool(self)}, or list them in levels=."
            )
        return int(self) == other


class _Slip(ModelError):
    pass


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _slip(own: Label, other: object) -> ModelError:
    return _Slip(
        f"A rule compares {own!r} with {other!r}, which is not the same. Write {own!r} or, if both "
        f"are meant, compare {type(own).__name__}(label)."
    )
