"""What a regime gives each row of a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from causalbrl.causal.rules import Rules, Seen, check_rules
from causalbrl.causal.watching import ask
from causalbrl.errors import ModelError
from causalbrl.records.frames import column_names, open_records, read_rows
from causalbrl.records.levels import plain

if TYPE_CHECKING:
    from causalbrl.dtr.design import DTR


def recommend(dtr: "DTR", regime: Rules, records: Any) -> pd.DataFrame:
    check_rules(regime, dtr.treatments, needed=dtr.treatments)
    records = open_records(records, dtr.variables[:-1])
    present = column_names(records)
    names = [n for n in dtr.variables[:-1] if n in present or n in dtr.stages[0][0]]
    frame = read_rows(records, names)
    columns: dict[str, Seen] = {}
    advice, is_ready = {}, np.ones(len(frame), bool)
    for stage, (seen, treatment) in enumerate(dtr.stages):
        for name in seen:
            if name in dtr.exits:
                continue
            is_ready &= frame[name].notna().to_numpy() if name in frame else False
            columns[name] = _seen(frame[name] if name in frame else [None] * len(frame))
        rows = np.flatnonzero(is_ready)
        own = {name: Seen(column.values[rows], column.decode) for name, column in columns.items()}
        advice[treatment] = np.full(len(frame), None, object)
        advice[treatment][rows] = _labels(dtr, stage, regime[treatment], own, len(rows))
        given = advice[treatment].copy()
        if treatment in frame:
            is_recorded = frame[treatment].notna().to_numpy()
            given[is_recorded] = frame[treatment].to_numpy(object)[is_recorded]
        columns[treatment] = _seen(given)
    return pd.DataFrame(advice, frame.index).infer_objects()


def _seen(labels: Any) -> Seen:
    codes, distinct = pd.factorize(pd.Series(labels, dtype=object))
    table = np.fromiter([*distinct, None], object)
    return Seen(codes, table.__getitem__)


def _labels(dtr: "DTR", stage: int, rule: Any, columns: dict[str, Seen], size: int) -> Any:
    treatment = dtr.treatments[stage]
    if all(name in dtr.levels for name in dtr.treatments):
        menus = dtr.menus()
        table, levels = menus.give_at(stage, rule, columns, size), menus.treatments[stage]
        if (table.max(axis=1, initial=0) < 1).any():
            raise ModelError(
                f"The rule for {treatment} treats at random, so it recommends no one label."
            )
        return np.fromiter(levels.labels, object)[table.argmax(axis=1)]
    if dtr.available or isinstance(rule, Mapping):
        raise ModelError(f"Give the DTR levels= for its treatments, to recommend {treatment}.")
    histories = zip(*(own.decode(own.values) for own in columns.values()), strict=True)
    if not callable(rule):
        return np.fromiter([rule] * size, object)
    seen = (dict(zip(columns, own, strict=True)) for own in (histories if columns else [()] * size))
    return np.fromiter((plain(ask(rule, history)) for history in seen), object)
