import tracemalloc

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import causalbrl as cb
from causalbrl.records.distinct import FEW_ROWS

ENGINES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "duckdb": lambda frame: duckdb.from_df(frame),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
}
DESIGN = cb.DTR([([], "X")], "Y")
COUNTS = pd.DataFrame({"X": ["None", "None", "b", "b"], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]})
ROWS = COUNTS.loc[COUNTS.index.repeat(COUNTS.n), ["X", "Y"]].reset_index(drop=True)


@pytest.fixture(params=ENGINES)
def engine(request):
    return ENGINES[request.param]


def ends(answer):
    return pytest.approx((answer.lower, answer.upper))


def test_every_engine_counts_rows_and_sums_counts(engine):
    halves = pd.concat([COUNTS, COUNTS], ignore_index=True).assign(n=lambda own: own.n / 2)
    for frame, weights in (ROWS, None), (halves, "n"):
        answer = cb.dtr_bounds(DESIGN, engine(frame), weights).value({"X": "b"})
        assert ends(answer) == (0.48, 0.88)
        assert answer.confidence_interval() == pytest.approx((0.379, 0.9364), abs=1e-4)


def test_survey_weights_that_sum_to_whole_numbers_are_still_not_counts(engine):
    answer = cb.dtr_bounds(DESIGN, engine(ROWS.assign(n=0.5)), "n").value({"X": "b"})
    assert ends(answer) == (0.48, 0.88)
    with pytest.raises(cb.DataError, match="no sample size"):
        answer.confidence_interval()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": ["None", None, "b", "b"]}, "'X' has 1 missing value in 4 rows"),
        ({"Y": [0, 1, np.nan, 1]}, "'Y' has 1 missing value in 4 rows"),
        ({"n": [1, 2, np.nan, 1]}, "'n' has 1 missing value"),
        ({"n": [5, -2, 3, 4]}, "negative, such as -2"),
        ({"n": [5, np.inf, 3, 4]}, "not finite"),
        ({"X": ["drug", "drug ", "b", "b"]}, "holds both"),
        ({"X": ["Drug", "drug", "b", "b"]}, "holds both"),
        ({"X": ["a", "b", "Total", "Total"], "n": [3, 4, 3, 4]}, "look like totals"),
    ],
)
def test_no_engine_drops_or_splits_rows_quietly(engine, changes, message):
    with pytest.raises(cb.DataError, match=message):
        cb.dtr_bounds(DESIGN, engine(COUNTS.assign(**changes)), "n")


def test_names_are_not_read_as_sql(engine):
    names = {"X": 'a.b "c"; --', "Y": "key0"}
    dtr = cb.DTR([([], names["X"])], names["Y"])
    limits = cb.dtr_bounds(dtr, engine(ROWS.assign(other=1).rename(columns=names)))
    assert ends(limits.value({names["X"]: "b"})) == (0.48, 0.88)


def test_a_name_that_polars_would_take_for_a_pattern_is_refused():
    with pytest.raises(cb.DataError, match="as a pattern"):
        cb.dtr_bounds(cb.DTR([([], "X")], "*"), pl.DataFrame({"X": [0, 1], "*": [1, 1]}))


def test_yes_still_works_after_duckdb_has_made_it_true(tmp_path):
    words = COUNTS.assign(X=["no", "no", "yes", "yes"], Y=["no", "yes"] * 2)
    words.to_csv(tmp_path / "trial.csv", index=False)
    relation = duckdb.read_csv(tmp_path / "trial.csv")
    assert str(relation.types[0]) == "BOOLEAN"
    for levels in None, {"Y": ["no", "yes"]}:
        answer = cb.bounds("P(Y=yes | do(X=yes))", "X -> Y, X <-> Y", relation, "n", levels)
        assert ends(answer) == (0.48, 0.88)
        limits = cb.dtr_bounds(cb.DTR([([], "X")], "Y", levels), relation, "n")
        assert ends(limits.value({"X": "yes"})) == (0.48, 0.88)


def test_decimals_and_float32_are_the_numbers_that_were_typed():
    decimals = duckdb.sql("FROM (VALUES (0.1, 1), (0.7, 1), (0.7, 0), (0.7, 1)) t(X, Y)")
    narrow = pl.DataFrame({"X": [0.1, 0.7, 0.7, 0.7], "Y": [1, 1, 0, 1]}).cast({"X": pl.Float32})
    for records in decimals, narrow:
        assert ends(cb.dtr_bounds(DESIGN, records).value({"X": 0.7})) == (0.5, 0.75)


@pytest.mark.parametrize("kind", [object, "str", "category"])
def test_a_large_frame_is_counted_in_less_memory_than_it_takes(kind):
    times = 5 * FEW_ROWS // len(ROWS)
    frame = pd.concat([ROWS.astype({"X": kind})] * times, ignore_index=True)
    tracemalloc.start()
    limits = cb.dtr_bounds(DESIGN, frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert limits.table()["count"].tolist() == [40 * times, 60 * times]
    assert peak < frame.memory_usage(deep=True).sum()
    frame.loc[[777, 999], "X"] = None
    with pytest.raises(cb.DataError, match=r"2 missing values in 1,000,000 rows, first in row 777"):
        cb.dtr_bounds(DESIGN, frame)


def test_a_seeded_estimate_is_the_same_from_any_engine(engine):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"age": generator.normal(size=200), "X": [0, 1] * 100})
    frame["Y"] = frame.age + frame.X + generator.normal(size=200)
    dtr = cb.DTR([(["age"], "X")], "Y", continuous=["age"])
    ours, plain = (cb.estimate(dtr, own, seed=1).value({"X": 1}) for own in (engine(frame), frame))
    assert ours.estimate == plain.estimate


def test_bins_are_those_of_pandas_cut(engine):
    ages = np.float32([0.1, 0.7, 0.69, 2, 10, 11, -3, np.nan])
    records = cb.binned(engine(pd.DataFrame({"age": ages})), {"age": [0.7, 2, 10]})
    labels = ["<0.7", "0.7 to <2", "2 to <10", ">=10"]
    edges = np.float32([-np.inf, 0.7, 2, 10, np.inf])
    expected = pd.cut(ages, edges, right=False, labels=labels).tolist()
    found = records.to_frame()["age"]
    assert found[:-1].tolist() == expected[:-1]
    assert pd.isna(found.iloc[-1])


def test_binned_records_keep_their_bins_in_order(engine):
    frame = ROWS.assign(age=np.arange(100) + 50.0)
    records = cb.binned(engine(frame), quantiles={"age": 4})
    assert records.cuts == {"age": [75, 100, 125]}
    limits = cb.dtr_bounds(cb.DTR([(["age"], "X")], "Y"), records)
    assert limits.dtr.levels["age"] == ["<75", "75 to <100", "100 to <125", ">=125"]
    assert limits.safest().recommend(cb.binned({"age": [140]}, records.cuts))["X"][0] == "b"


@given(st.lists(st.tuples(st.integers(-20, 20), st.integers(1, 9)), min_size=2), st.integers(2, 5))
def test_quantiles_of_counts_are_those_of_their_rows(pairs, bins):
    table = pd.DataFrame([*pairs, (21, 1)], columns=["dose", "n"]).assign(dose=lambda t: t.dose / 7)
    rows = table.loc[table.index.repeat(table.n)]
    cuts = cb.binned(table, quantiles={"dose": bins}, weights="n").cuts["dose"]
    assert cuts == cb.binned(rows, quantiles={"dose": bins}).cuts["dose"]
    possible = np.array([(rows.dose < value).mean() for value in np.unique(rows.dose)[1:]])
    for share in np.arange(1, bins) / bins:
        nearest = min(abs((rows.dose < cut).mean() - share) for cut in cuts)
        assert nearest == pytest.approx(np.abs(possible - share).min())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cuts": {"y": [1]}}, "Did you mean 'Y'"),
        ({"cuts": {"Y": [2, 1]}}, "must exceed the one before"),
        ({"cuts": {"X": [1]}}, "'None', which is not a finite number"),
        ({"quantiles": {"Y": [25, 50]}}, "between 0 and 1"),
        ({"quantiles": {"Y": 2}}, "Give binned weights='n' too"),
        ({}, "Give cuts="),
    ],
)
def test_bad_bins_are_refused(settings, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.dtr_bounds(DESIGN, cb.binned(COUNTS, **settings), "n")


WIDE = pd.DataFrame(
    {
        "sex": list("ffmmf"),
        "drug_1": ["None", "a", "a", "None", "a"],
        "well_2": [0, 1, 1, None, 0],
        "drug_2": ["a", "a", "None", None, "a"],
        "alive": [1, 0, 1, 0, 1],
    }
)
LONG = (
    pd.concat(
        [
            pd.DataFrame({"week": 2, "well": WIDE.well_2, "drug": WIDE.drug_2}).dropna(),
            pd.DataFrame({"week": 1, "sex": WIDE.sex, "drug": WIDE.drug_1}),
        ]
    )
    .join(WIDE.alive)
    .rename_axis("id")
    .reset_index()
)
COURSE = cb.DTR([(["sex"], "drug_1"), (["well_2"], "drug_2")], "alive", early_exit=True)


def test_one_row_a_visit_gives_what_one_row_a_patient_does(engine, tmp_path):
    LONG.assign(notes="#REF!").rename(columns=str.upper).to_csv(tmp_path / "long.csv", index=False)
    for records in engine(LONG), tmp_path / "long.csv":
        table = cb.dtr_bounds(COURSE, cb.visits(records, "id", "week")).table()
        pd.testing.assert_frame_equal(table, cb.dtr_bounds(COURSE, WIDE).table())


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (
            pd.concat([LONG, LONG[:1]], ignore_index=True),
            "id=0 has a second row for week=2, in row 9",
        ),
        (LONG.assign(alive=LONG.week - 1), "changes between the visits of id=0.*'alive_2'"),
        (LONG.assign(week=LONG.week * 4), "No visit gives 'drug_1'. Did you mean"),
        (LONG.assign(drug_1=0), "could come from 'drug' or 'drug_1'"),
        (LONG.assign(id=LONG.id.where(LONG.id > 0)), "'id' has 2 missing values"),
        (LONG.assign(id=[*"abcEabcde"]), "holds both 'E' and 'e'"),
        (LONG.rename(columns={"alive": "alve"}), "no column 'alive'. Did you mean 'alve'"),
        (LONG[:-1], "'sex' has 1 missing value in 5 rows, first at id 4"),
    ],
)
def test_visits_that_do_not_line_up_are_refused(records, message):
    with pytest.raises(cb.DataError, match=message):
        cb.dtr_bounds(COURSE, cb.visits(records, "id", "week"))
