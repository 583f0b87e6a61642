"""Past each stated limit, the refusal comes before the time and memory are spent."""

# ruff: noqa: E501 (one call a line reads best)
from capped import assert_refused, on_linux

PRELUDE = """
import itertools
import numpy as np, pandas as pd
import causalbrl as cb

def rows(names, levels=2, size=2000):
    return pd.DataFrame(np.random.default_rng(0).integers(levels, size=(size, len(names))), columns=list(names))

def many(count):
    return [f"V{number}" for number in range(count)]

BOW, IV, ONE = "X -> Y, X <-> Y", "Z -> X -> Y, X <-> Y", cb.DTR([([], "X")], "Y")
IDS = [f"p{number}" for number in range(150_000)]
cb.bounds("E(Y[X=1])", IV, rows("ZXY"))
"""
CASES = {
    'cb.bounds("E(V2999[V0=1])", " -> ".join(many(3000)), {})': "3,000 observed variables",
    'cb.bounds("E(V39[V0=1])", "->".join(many(40)) + "," + "<->".join(many(40)), rows(many(40)))': "terms",
    'cb.bounds("E(Y[X=1])", IV, rows("ZXY", 8), levels={"Y": range(8)})': "response types",
    'cb.bounds("E(Y[X=1])", IV, rows("ZXY", 90, 10**5), levels={"Y": range(90)})': "frequencies",
    'cb.bounds("E(Y[X=1])", IV, rows("XY", 2, 150_000).assign(Z=IDS))': "150,000 values",
    'cb.bounds("E(Y[X=p1])", BOW, rows("Y", 2, 90_000).assign(X=IDS[:90_000]))': "Group them",
    'cb.bounds("E(Y[X=1])", BOW, rows("XY"), levels={"X": range(10**9)})': "1,000,000,000 values",
    'cb.bounds("E(Y)" + " " * 10**6, BOW, rows("XY"))': "10,000 characters",
    'cb.bounds("E(Y" + "[X=X" * 300 + "]" * 300 + ")", BOW, rows("XY"))': "200 operators",
    'cb.bounds("E(Y[X=1])", BOW, rows("XY")).witnesses()[0].sample(10**11)': "Draw it in parts",
    'cb.CausalDiagram.parse("dag { {%s} -> {%s} }" % (" ".join(many(3000)), " ".join(IDS[:3000])))': "100,000 edges",
    'cb.DTR([([], "X")], "Y", levels={"X": range(10**9)})': "1,000,000,000 values",
    'cb.dtr_bounds(ONE, rows("XY").assign(n=1e300), "n")': "Weights count records",
    'cb.dtr_bounds(cb.DTR([(many(60), "X")], "Y"), rows([*many(60), *"XY"]))': "joint values",
    'cb.dtr_bounds(cb.DTR([([], "W"), (many(30), "X")], "Y"), rows([*many(30), *"WXY"])).table()': "rows",
    'cb.estimate(cb.DTR([(["a"], "X")], "Y", continuous=["a"]), rows("aXY").assign(n=10**9), weights="n")': "20,000,000 records",
    'cb.visits({"id": IDS, "date": IDS}, "id", "date").to_frame()': "number each patient's visits",
}  # fmt: skip


@on_linux
def test_each_refusal_fits_under_a_cap_on_memory_and_time():
    assert_refused(PRELUDE, CASES)
