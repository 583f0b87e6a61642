import numpy as np
import pandas as pd
import polars as pl
import pytest

import causalbrl as cb

DESIGN = cb.DTR([([], "X")], "Y")
COUNTS = pd.DataFrame({"X": ["a", "a", "b", "b"], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]})
ROWS = COUNTS.loc[COUNTS.index.repeat(COUNTS.n), ["X", "Y"]]


@pytest.mark.parametrize(
    ("records", "weights"),
    [
        (ROWS, None),
        (ROWS.astype({"X": "category", "Y": bool}), None),
        (ROWS.astype({"Y": "Float64"}).assign(unused=np.nan), None),
        (ROWS.to_dict("records"), None),
        (pl.DataFrame(ROWS.to_dict("list")), None),
        (pl.LazyFrame(COUNTS.to_dict("list")), "n"),
        (pd.concat([COUNTS, COUNTS]).assign(n=lambda frame: frame.n / 2), "n"),
    ],
)
def test_every_form_of_a_table_gives_the_same_answer(records, weights):
    answer = cb.dtr_bounds(DESIGN, records, weights).value({"X": "b"})
    assert (answer.lower, answer.upper) == pytest.approx((0.48, 0.88))
    assert answer.confidence_interval() == pytest.approx((0.379, 0.9364), abs=1e-4)


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (COUNTS.rename(columns={"Y": "y"}), "no column 'Y'. Did you mean 'y'"),
        (COUNTS.assign(Y=[0, np.nan, np.nan, 1]), "'Y' has 2 missing values in 4 rows"),
        (COUNTS.assign(X=["a", " ", "b", "b"]), "'X' has 1 missing value "),
        (COUNTS.assign(n=[1, -2, 3, 4]), "column 'n' are negative, such as -2"),
        (COUNTS.assign(n=[1, "many", 3, 4]), "not finite numbers, such as 'many'"),
        (COUNTS.assign(n=0), "Every weight"),
        (COUNTS.assign(X=["a", "A ", "b", "b"]), "holds both"),
        (COUNTS.assign(Y=[0, 1, 2, 3]), "not 0/1.*outcome_range"),
        (COUNTS.assign(Y=["no", "yes"] * 2), "worst first"),
        (COUNTS[:0], "no rows"),
        (np.zeros((3, 2)), "must be a DataFrame"),
    ],
)
def test_a_bad_table_is_refused_by_column(records, message):
    with pytest.raises(cb.DataError, match=message):
        cb.dtr_bounds(DESIGN, records, "n")


def test_an_outcome_outside_its_range_is_refused():
    with pytest.raises(cb.DataError, match=r"value 11, outside outcome_range=\(0, 10\)"):
        cb.dtr_bounds(cb.DTR([([], "X")], "Y", outcome_range=(0, 10)), ROWS.assign(Y=11))


def test_proportions_give_bounds_but_no_interval():
    answer = cb.dtr_bounds(DESIGN, COUNTS.assign(n=COUNTS.n / 100), "n").value({"X": "b"})
    assert answer.lower == pytest.approx(0.48)
    with pytest.raises(cb.DataError, match="no sample size"):
        answer.confidence_interval()
