"""What causalbrl raises. Every message names the cause and, where there is one, the way out."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class CausalBRLError(ValueError):
    """Base of every refusal, and itself raised for a bad argument.

    >>> cb.solve(cb.MDP([[[1.0]]], [[1.0]]), discount=2)
    Traceback (most recent call last):
    causalbrl.errors.CausalBRLError: discount must be ...
    """


class ModelError(CausalBRLError):
    """A program, diagram, design or query cannot be used as written.

    >>> cb.CausalDiagram.parse("X -> Y -> X")
    Traceback (most recent call last):
    causalbrl.errors.ModelError: The diagram has a cycle: X -> Y -> X. ...
    """


class DataError(CausalBRLError):
    """Records or observations do not fit what was declared.

    >>> cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0, 1], "Y": [1, None]})
    Traceback (most recent call last):
    causalbrl.errors.DataError: Column 'Y' has 1 missing value in 2 rows, first in row 1. ...
    """


class ContradictionError(DataError):
    """Records contradict a diagram or an assumption by more than sampling error.

    >>> harmed = {"X": [0, 1], "Y": [1, 0], "n": [50, 50]}
    >>> cb.bounds("E(Y[X=1])", "X -> Y", harmed, "n", assumptions=["Y[X=1] >= Y[X=0]"])
    Traceback (most recent call last):
    causalbrl.errors.ContradictionError: In this diagram, the records contradict ...
    """


class LimitError(CausalBRLError):
    """A problem is larger than a stated limit.

    >>> cb.MDPPrior.flat(10**9, 2)
    Traceback (most recent call last):
    causalbrl.errors.LimitError: ... pass the limit of 5,000,000 pairs.
    """


class CausalBRLWarning(UserWarning):
    """The result is right, but probably not what the caller hoped for.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", cb.CausalBRLWarning)  # refuse such results instead
    """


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
