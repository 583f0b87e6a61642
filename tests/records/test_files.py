import json
import subprocess
import sys

import openpyxl
import pandas as pd
import polars as pl
import pytest

import causalbrl as cb
from causalbrl.cli import main
from causalbrl.records import sheets

CLEAN = "dose,Santé,n\nNone,no,30\nNone,yes,10\nNA,no,12\nNA,yes,48\n"
FRAME = pd.DataFrame(
    {"dose": ["None"] * 2 + ["NA"] * 2, "Santé": ["no", "yes"] * 2, "n": [30, 10, 12, 48]}
)
BOW = "dose -> Santé, dose <-> Santé"


def bounds(path, query="P(Santé=yes | do(dose=NA))", **settings):
    answer = cb.bounds(query, cb.CausalDiagram.parse(BOW), path, "n", **settings)
    return pytest.approx((answer.lower, answer.upper))


def saved(tmp_path, text):
    (tmp_path / "trial.csv").write_bytes(text.encode())
    return tmp_path / "trial.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\n\n"),
        'Trial of dose, "2026"\n\n' + CLEAN + ",,\n , ,\n",
        CLEAN.replace(",", " , ").replace("dose", "DOSE").replace("é", "e\u0301"),
        CLEAN.replace(",", ";").replace("30", "30,0").replace("48", "48,00"),
        CLEAN.replace("NA,no", "NA\xa0,no\0"),
        CLEAN.replace("12", "12.0").replace("\n", ",\n"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_answer(tmp_path, text):
    assert bounds(saved(tmp_path, text)) == (0.48, 0.88)


def test_other_formats_give_the_same_answer(tmp_path):
    with pd.ExcelWriter(tmp_path / "trial.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Counts", startrow=2, startcol=1, index=False)
    FRAME.rename(columns=str.upper).to_stata(tmp_path / "trial.dta", version=118)
    pl.DataFrame(FRAME.to_dict("list")).write_parquet(tmp_path / "trial [1].parquet")
    for path in tmp_path.iterdir():
        assert bounds(path) == (0.48, 0.88)


def test_a_sheet_must_be_picked_when_two_would_do(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "trial.xlsx") as book:
        FRAME.assign(n=1).to_excel(book, sheet_name="Pilot")
        FRAME.to_excel(book, sheet_name="Main")
    with pytest.raises(cb.DataError, match="'Pilot' and 'Main' both have"):
        bounds(path)
    assert bounds(cb.read_records(path, FRAME.columns, sheet="Main")) == (0.48, 0.88)


def test_levels_may_be_declared_as_they_were_typed(tmp_path):
    path = saved(tmp_path, CLEAN.replace("None", "3+").replace("NA", "2"))
    assert bounds(path, "P(Santé=yes | do(dose=2))", levels={"dose": ["2", "3+"]}) == (0.48, 0.88)


def test_a_long_file_may_have_short_and_blank_rows_anywhere(tmp_path):
    text = "dose,Santé,n,note\n" + "None,no,1\n" * 300_000 + "\n" * 300_000 + "NA,yes,100000,late\n"
    assert bounds(saved(tmp_path, text)) == (0.25, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X,Y\n(arm),(yes/no)\n" + "a,no\nb,yes\n" * 3, "Row 2 .* row of units"),
        ("X,Y\n07,no\n7,yes\n", "Row 2 has '07' .* also has '7'"),
    ],
)
def test_what_could_be_one_more_label_is_refused(tmp_path, text, message):
    with pytest.raises(cb.DataError, match=message):
        cb.read_records(saved(tmp_path, text), ["X", "Y"])


def test_among_numbers_na_means_missing(tmp_path):
    path = saved(tmp_path, "dose,Santé,n\n0,0,40\n1,1.0,40\n1,NA,10\n1,1,10\n")
    assert bounds(path, "P(Santé=1 | do(dose=1))", missing="unknown") == (0.5, 1)
    with pytest.raises(cb.DataError, match="'Santé' has 1 missing value"):
        bounds(path, "P(Santé=1 | do(dose=1))")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,,100\n", "Row 6 looks like a row of totals"),
        (
            "Title\n" + CLEAN.replace("n\n", "n\nmg,state,people\n", 1),
            "Row 3 has 'people' in column 'n'",
        ),
        (CLEAN + CLEAN, "Row 6 .* second header"),
        (CLEAN.replace("12", "#DIV/0!"), "Row 4 .* spreadsheet error"),
        (CLEAN.replace("30", '"1,030"'), "Row 2 has '1,030'"),
        (CLEAN.replace("None,yes", "none,yes"), "holds both 'None' and 'none'"),
        (CLEAN.replace("n\n", "n,n\n", 1), "2 columns named 'n'"),
        (CLEAN.replace("Santé", "Sante"), "no column 'Santé'. Did you mean 'Sante'"),
        (CLEAN.replace("12", "12,5"), "Row 4 has more cells"),
        (CLEAN.replace("NA,no", ",no"), "1 missing value in 4 rows, first in row 4"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_file_is_refused_by_row_or_column(tmp_path, text, message):
    with pytest.raises(cb.DataError, match=message):
        bounds(saved(tmp_path, text))


@pytest.mark.parametrize("name", ["trial.csv", "trial.xlsx", "trial.parquet", "trial.dta"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(CLEAN.encode("latin-1"))
    with pytest.raises(cb.DataError, match=name):
        bounds(tmp_path / name)


def test_the_bounds_command_prints_json_without_loading_torch(tmp_path):
    arguments = ["bounds", str(saved(tmp_path, CLEAN)), "--graph", BOW, "--weights", "n", "--json"]
    arguments += ["--query", "P(Santé=yes | do(dose=NA))", "--levels", "Santé=no,yes"]
    arguments += ["--assume", "Santé[dose=NA] >= Santé[dose=None]"]
    code = f"import sys, causalbrl.cli as c; c.main({arguments}); assert 'torch' not in sys.modules"
    printed = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert (printed["lower"], printed["upper"], printed["sharp"]) == pytest.approx(
        (0.58, 0.88, True)
    )
    assert printed["confidence_interval"][0] < 0.58


def test_the_regimes_command_finds_the_safest_regime(tmp_path, capsys):
    cb.datasets.calgb8923().to_csv(tmp_path / "trial.csv", index=False)
    arguments = ["regimes", str(tmp_path / "trial.csv"), "--outcome", "alive", "--weights", "n"]
    arguments += [
        "--stage",
        "induction",
        "--stage",
        "remission:second",
        "--randomized",
        "induction",
    ]
    assert main([*arguments, "--json", "--plot", str(tmp_path / "safest.png")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["safest"][-1] == {"induction": 2, "remission": 1, "second": "arm 1"}
    assert printed["lower"] == pytest.approx(0.2564, abs=5e-5)
    assert (tmp_path / "safest.png").exists()
    assert main([*arguments, "--gamma", "0.5"]) == 2
    assert capsys.readouterr().err == "causalbrl: gamma must be a number of at least 1, not 0.5.\n"


@pytest.mark.parametrize(
    "odd", [[], ["", "NA", "7", " 2.50"], ["low", "low"], ["kg"], ["1,5"], ["#N/A"], ["Total"]]
)
def test_many_decimals_are_read_as_few_are(tmp_path, monkeypatch, odd):
    cells = [*(f"{number / 7:.5f}" for number in range(-9, 40)), "1.5e-3", *odd]
    rows = (f"{row};a;{cell}" for row, cell in enumerate(cells))
    (path := tmp_path / "file.csv").write_text("\n".join(["id;X;Y", *rows]))

    def reading():
        try:
            return cb.read_records(path, ["X", "Y"]).map(repr).to_dict()
        except cb.DataError as error:
            return str(error)

    one_by_one = reading()
    monkeypatch.setattr(sheets, "FEW_LABELS", 10)
    assert reading() == one_by_one


def test_a_row_with_only_unused_cells_is_not_blank_and_a_long_one_is_refused(tmp_path):
    (path := tmp_path / "file.csv").write_text("id,note,X\n1,,a\n2,,\n,,\n,seen,\n5,,b\n")
    assert cb.read_records(path, ["X"]).index.tolist() == [2, 3, 5, 6]
    for place in 0, 1, 5000:
        path.write_text("X,Y\n" + "a,1\n" * place + "a,1,2\n" + "b,0\n" * 9)
        with pytest.raises(cb.DataError, match=f"Row {place + 2} has more cells"):
            cb.read_records(path, ["X"])


@pytest.mark.parametrize("other", ["new.", "ｎｅｗ", "NEW"])
def test_a_label_with_a_slip_is_not_one_more_treatment(tmp_path, other):
    path = saved(tmp_path, f"X,Y\nnew,1\nold,0\n{other},1\n")
    with pytest.raises(cb.DataError, match="holds both"):
        cb.bounds("E(Y[X=new])", "X -> Y, X <-> Y", path)


@pytest.mark.parametrize(
    "text",
    [
        '"Smoker\n(0=no, 1=yes)",X,Y,Z\n0,a,1,0\n1,b,0,1\n',
        'A title\nid,"Weight\n(kg)",X,Y\n1,70,a,1\n2,80,b,0\n',
        "X,Y\na,1,\nb,0,\n",
        "X;Y;\n\na;1\nb;0; ;\n",
        'X,Y,note\na,1,"two\nlines"\nb,0,\n',
        "X,Y\na,TRUE\nb,FALSE\n",
    ],
)
def test_wrapped_cells_and_spare_separators_shift_nothing(tmp_path, text):
    found = cb.read_records(saved(tmp_path, text), ["X", "Y"])
    assert found.to_numpy().tolist() == [["a", 1], ["b", 0]]


@pytest.mark.parametrize(
    ("yes", "no", "gaps"),
    [("yes", "no", [".", "."]), ("1", "0", [".a", "."]), ("TRUE", "FALSE", ["NA", "NA"])],
)
def test_the_gaps_of_sas_stata_and_r(tmp_path, yes, no, gaps):
    path = saved(tmp_path, "X,Y\n" + "".join(f"a,{y}\n" for y in [yes, no, *gaps]) + f"b,{no}\n")
    answer = cb.bounds(f"P(Y[X=a]={yes})", "X -> Y", path, missing="unknown")
    assert (answer.lower, answer.upper) == pytest.approx((0.25, 0.75))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X;Y\na;2.000\nb;500\n", "'2.000' .* the point may or may not"),
        ("X,Y\n008,1\n08,0\n", "'08' .* also has '008'"),
        ('X\tY\tnote\na\t1\t"\na\t0\tok\nb\t1\t"\n', "quote in row 2 takes the next 2 rows"),
        ("site,X,Y\nA,a,3\nA,b,4\nB,a,5\nB,b,6\nTotal,a,8\nTotal,b,10\n", "from row 6, add up"),
        ('"X" ,"Y"\n"1","a",0\n', "that of row names too"),
    ],
)
def test_what_would_miscount_is_refused(tmp_path, text, message):
    with pytest.raises(cb.DataError, match=message):
        cb.read_records(saved(tmp_path, text), ["X", "Y"])


def test_merged_cells_hold_their_value_and_a_formula_needs_one(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in ["A title"], ["X", "Y"], ["a", 1], [None, 0], ["b", None]:
        book.active.append(row)
    for cells in "A1:B1", "A3:A4":
        book.active.merge_cells(cells)
    book.save(path)
    assert cb.read_records(path, ["X", "Y"])["X"].tolist() == ["a", "a", "b"]
    book.active.append(["=A5", "=B4"])
    book.save(path)
    with pytest.raises(cb.DataError, match="A6 holds a formula"):
        cb.read_records(path, ["X", "Y"])


def test_stata_labels_of_an_unused_column_do_not_matter(tmp_path):
    frame, path = pd.DataFrame({"X": [0, 1], "other": [1, 2]}), tmp_path / "file.dta"
    frame.to_stata(path, value_labels={"X": {0: "a", 1: "b"}, "other": {1: "same", 2: "same"}})
    assert cb.read_records(path, ["x"])["x"].tolist() == ["a", "b"]


def test_na_at_one_visit_yields_to_the_patients_value(tmp_path):
    path = saved(tmp_path, "id,week,well\n1,1,NA\n1,2,yes\n2,1,no\n2,2,NA\n3,1,NA\n")
    assert cb.visits(path, "id", "week").to_frame()["well"].tolist() == ["yes", "no", "NA"]
