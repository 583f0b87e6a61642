"""Designs, and the records behind bounds on them."""

from typing import Any

import numpy as np

from causalbrl.dtr.bounds import DTRBounds
from causalbrl.dtr.cohort import Cohort
from causalbrl.dtr.design import DTR
from causalbrl.records.columns import MISSING, Column
from causalbrl.records.counts import Counts
from causalbrl.saving.archive import Document
from causalbrl.saving.lookups import Untabulated, read_lookup, read_menu, write_lookup, write_menu
from causalbrl.saving.parts import MOST_COUNT, Lacking, Part, write_interval, write_labels

BYTES_AN_ARM = 32


def write_design(dtr: DTR) -> Document:
    return {
        "stages": [
            {
                "seen": [name for name in seen if name not in dtr.exits],
                "treatment": treatment,
                "available": _write_available(dtr, treatment),
            }
            for seen, treatment in dtr.stages
        ],
        "outcome": dtr.outcome,
        "levels": [
            {"name": name, "labels": write_labels(labels)}
            for name, labels in dtr.levels.items()
            if name not in dtr.exits
        ],
        "outcome_range": write_interval(dtr.outcome_range),
        "continuous": list(dict.fromkeys(dtr.continuous)),
        "randomized": list(dict.fromkeys(dtr.randomized)),
        "minimize": dtr.minimize,
        "clip": dtr.clip,
        "early_exit": dtr.early_exit,
        "some_left": bool(dtr.exits),
    }


def _write_available(dtr: DTR, treatment: str) -> Document | None:
    if treatment not in dtr.available:
        return None
    try:
        return write_lookup(dtr.available[treatment], dtr, treatment, write_menu)
    except Untabulated as why:
        return {"needed_because": str(why)}


def read_design(part: Part) -> DTR:
    dtr = _declared(part)
    return dtr.with_exits() if part.flag("some_left") else dtr


def _declared(part: Part) -> DTR:
    stages = part.parts("stages")
    return DTR(
        [(stage.texts("seen"), stage.text("treatment")) for stage in stages],
        part.text("outcome"),
        {own.text("name"): own.labels("labels") for own in part.parts("levels")},
        part.interval("outcome_range"),
        part.texts("continuous"),
        part.texts("randomized"),
        minimize=part.flag("minimize"),
        clip=part.flag("clip"),
        available={s.text("treatment"): _read_available(s) for s in stages if s.has("available")},
        early_exit=part.flag("early_exit"),
        _is_scored=True,
    )


def _read_available(stage: Part) -> Any:
    part, treatment, loading = stage.part("available"), stage.text("treatment"), stage.loading
    if not part.has("needed_because"):
        return read_lookup(part, read_menu)
    if not callable(loading.available.get(treatment)):
        raise Lacking(
            f"The function that says which {treatment!r} is available could not be saved, as it "
            f"{part.text('needed_because'):.200}. Hand it back: cb.load(path, "
            f"available={{{treatment!r}: function}})."
        )
    loading.used.add(f"available[{treatment!r}]")
    return loading.available[treatment]


def write_dtr_bounds(bounds: DTRBounds) -> Document:
    return {"design": write_design(bounds.dtr), "records": write_records(bounds.cohort.source)}


def read_dtr_bounds(part: Part) -> DTRBounds:
    return read_records(part.part("records"), _declared(part.part("design")))


def write_records(counts: Counts) -> Document:
    return {
        "columns": [
            {"name": name, "labels": write_labels(column.labels), "codes": column.codes}
            for name, column in counts.columns.items()
        ],
        "numbers": [{"name": name, "values": values} for name, values in counts.numbers.items()],
        "weights": counts.weights,
        "are_counts": bool(counts.whole),
    }


def read_records(part: Part, dtr: DTR) -> DTRBounds:
    dtr.coding()  # every level is listed
    weights, columns = part.floats("weights", (None,), 5e-324, MOST_COUNT), {}
    part.check(len(weights), "weights", "not be empty")
    part.check(not part.flag("are_counts") or not (weights % 1).any(), "weights", "be whole")
    later = dtr.variables[dtr.variables.index(dtr.treatments[0]) + 1 :]
    for own in part.parts("columns"):
        name, labels = own.text("name"), own.labels("labels")
        codes = own.codes("codes", weights.shape, len(labels), MISSING if name in later else 0)
        columns[name] = Column(name, labels, codes)
    numbers = {
        own.text("name"): own.floats("values", weights.shape, -np.inf, np.inf, gaps=True)
        for own in part.parts("numbers")
    }
    numeric = [dtr.outcome] * (dtr.scale.levels is None)
    labelled = {name for name in dtr.variables if name not in numeric}
    cluster = [name for name in columns if name not in labelled]
    part.check(list(numbers) == numeric, "numbers", "hold an outcome that has no levels")
    part.check(labelled <= set(columns) and len(cluster) < 2, "columns", "fit the design")
    arms = len(weights) * sum(len(dtr.levels[name]) for name in dtr.treatments)
    part.spend(BYTES_AN_ARM * arms, "the records' histories")
    counts = Counts(columns, weights, part.flag("are_counts"), numbers)
    return DTRBounds(Cohort.of(dtr, counts, *cluster))
