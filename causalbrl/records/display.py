"""Results as tables in Jupyter."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MOST_SHOWN_ROWS = 24


class Tabular(ABC):
    """A result that converts with `to_frame()`, and shows as that table with labels as typed."""

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame": ...

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        """The caption, and the table under it."""
        return repr(self).splitlines()[0], self.to_frame()

    def _repr_html_(self) -> str:
        caption, frame = self._shown()
        table = frame.to_html(
            max_rows=MOST_SHOWN_ROWS,
            na_rep="",
            float_format=lambda number: f"{number:,.5g}" if abs(number) < 1e5 else f"{number:,.0f}",
            header=not frame.columns.equals(type(frame.columns)([""])),
            index=frame.index.name is not None or frame.index.dtype.kind != "i",
            border=0,
        )
        # Without these classes, a notebook would typeset a label such as $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(caption)}</p>{table}</div>'


def upright(row: "pd.DataFrame") -> "tuple[str, pd.DataFrame]":
    """A table of one row, stood on end under its `question`, without its empty cells."""
    cells = row.astype(object).iloc[0].dropna()
    return cells["question"], cells.drop("question").to_frame("")
