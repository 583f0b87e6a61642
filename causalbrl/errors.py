"""What causalbrl raises. Every message names the cause and, where there is one, the way out."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CausalBRLError(ValueError):
    """Base of every refusal, and itself raised for a bad argument."""


class ModelError(CausalBRLError):
    """A program, diagram, design or query cannot be used as written."""


class DataError(CausalBRLError):
    """Records or observations do not fit what was declared."""


class ContradictionError(DataError):
    """Records contradict a diagram or an assumption by more than sampling error."""


class LimitError(CausalBRLError):
    """A problem is larger than a stated limit."""


class CausalBRLWarning(UserWarning):
    """The result is right, but probably not what the caller hoped for."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the near match for `wrong`, if any, and lists the choices."""
    choices = list(islice(known, 2000))
    by_text = {str(choice).strip().casefold(): choice for choice in choices}
    near = get_close_matches(str(wrong).strip().casefold(), by_text, n=1, cutoff=0.5)
    offer = f"Did you mean {by_text[near[0]]!r}? " if near else ""
    return f"{offer}The choices are {listing(choices)}." if choices else "There are none."
