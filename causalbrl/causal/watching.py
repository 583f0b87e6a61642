"""A history as a user's function sees it."""

from collections.abc import Iterator, Mapping

from causalbrl.errors import ModelError
from causalbrl.records.levels import TRUTHS, Label


class Watched(Mapping[str, Label]):
    """A history whose text notices the slips that would quietly give everyone one treatment."""

    def __init__(self, history: Mapping[str, Label]) -> None:
        self.history = history

    def __getitem__(self, name: str) -> Label:
        label = self.history[name]
        return _Text(label) if type(label) is str else label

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
        own, folded = str(self), self.strip().casefold()
        if isinstance(other, str):
            is_slip = own != str(other) and folded == other.strip().casefold()
        else:
            is_slip = isinstance(other, int) and folded in TRUTHS and TRUTHS[folded] == other
        if is_slip:
            raise ModelError(
                f"A rule compares {own!r} with {other!r}, which is not the same. Write {own!r} or, "
                "if both are meant, compare str(label)."
            )
        return own == (str(other) if isinstance(other, str) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        if self.casefold() in ("no", "false"):
            raise ModelError(
                f"A rule takes the label {str(self)!r} as a truth value, but any text is true. "
                f"Compare it, as in h[name] != {str(self)!r}."
            )
        return len(self) > 0
