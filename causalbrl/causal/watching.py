"""A history as a user's function sees it."""

from collections.abc import Iterator, Mapping

from causalbrl.errors import ModelError
from causalbrl.records.levels import TRUTHS, Label
from causalbrl.records.sheets import as_label


class Watched(Mapping[str, Label]):
    """A history whose text notices the slips that would quietly give everyone one treatment."""

    def __init__(self, history: Mapping[str, Label]) -> None:
        self.history = history

    def __getitem__(self, name: str) -> Label:
        label = self.history[name]
        return _WATCHED[type(label)](label) if type(label) in _WATCHED else label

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


_WATCHED = {str: _Text, int: _Whole}


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _slip(own: Label, other: object) -> ModelError:
    return ModelError(
        f"A rule compares {own!r} with {other!r}, which is not the same. Write {own!r} or, if both "
        f"are meant, compare {type(own).__name__}(label)."
    )
