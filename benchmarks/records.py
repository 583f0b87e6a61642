"""Rows from frames and files to `cb.bounds`, against Polars counting the same rows."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import causalbrl as cb
from benchmarks.timing import Comparison, beside, measure, seconds

NAMES = ["Z", "X", "Y"]
bound = partial(cb.bounds, "P(Y=1 | do(X=1))", "Z -> X -> Y, X <-> Y")


def patients(size: int) -> pd.DataFrame:
    return pd.DataFrame(
        dict(zip(NAMES, np.random.default_rng(0).integers(2, size=(3, size)), strict=True))
    )


def count(frame) -> None:
    frame.lazy().group_by(NAMES).len().collect()


def frames(size: int, folder: Path) -> Iterator[Comparison]:
    records, path = patients(size), folder / "records.parquet"
    frame = pl.from_pandas(records)
    frame.write_parquet(path)
    limits = (0.5, frame.estimated_size()) if size > 10**6 else ()
    for name, source, peer in (
        ("pandas", records, frame),
        ("Polars", frame, frame),
        ("Parquet", path, pl.scan_parquet(path)),
    ):
        ours, theirs = measure(partial(bound, source)), seconds(partial(count, peer))
        yield Comparison(f"{name}, {size:,} rows", ours, "Polars `group_by`", theirs, *limits)


def compare() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for size in 1000, 10_000_000:
            yield from frames(size, folder)
        for suffix, kind, sizes in (
            (".csv", "csv", (1000, 10**6)),
            (".xlsx", "excel", (1000, 10_000)),
            (".dta", "stata", (1000, 10**6)),
        ):
            for size in sizes:
                path = folder / f"records{suffix}"  # with a column of IDs, which is not used
                getattr(patients(size), f"to_{kind}")(path)
                reading = f"pandas `read_{kind}`", partial(getattr(pd, f"read_{kind}"), path)
                yield beside(f"A {suffix} file, {size:,} rows", partial(bound, path), *reading)
    for size in 1000, 1_000_000:
        number = np.arange(size)
        long = patients(size).assign(id=number // 2, week=number % 2, age=np.sqrt(number))

        def widen(long: pd.DataFrame = long) -> None:
            cb.read_records(cb.visits(long, patient="id", visit="week"), ["X_0", "X_1", "Y_1"])

        def cut(long: pd.DataFrame = long) -> None:
            cb.read_records(cb.binned(long, quantiles={"age": 4}), ["age"])

        pivot = partial(long.pivot, index="id", columns="week", values=["X", "Y"])
        yield beside(f"`visits`, {size:,} rows", widen, "pandas `pivot`", pivot)
        yield beside(
            f"`binned`, {size:,} rows", cut, "pandas `qcut`", partial(pd.qcut, long["age"], 4)
        )
