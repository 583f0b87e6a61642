import numpy as np
import pyro
import pyro.distributions as dist
import pytest
from causalbrl.models import alcohol, random_dtr
from scipy import stats

import causalbrl as cb


@pytest.mark.parametrize("family", random_dtr.FAMILIES)
def test_the_best_regime_is_that_of_backward_induction_on_the_tables(family):
    scm, t = random_dtr.scm(family, 5), random_dtr.tables(family, 5)
    wins = np.einsum("u,ua,uaxb,uaxbz->axbz", t["U"], t["S1"], t["S2"], t["Y"][..., 1])
    best = scm.best_regime(random_dtr.dtr(family))
    assert scm.value(best) == pytest.approx(wins.max(-1).sum(-1).max(-1).sum())
    regime = {"X1": 1, "X2": lambda history: int(history["S2"] == 0)}
    assert scm.value(regime) == pytest.approx(wins[:, 1, 0, 1].sum() + wins[:, 1, 1:, 0].sum())


def test_the_alcohol_records_point_to_the_wrong_regime_and_the_bounds_hold_the_truth():
    scm, dtr = alcohol.scm(), alcohol.dtr()
    records, best = scm.sample(20_000, seed=1), scm.best_regime(dtr)
    severe = records[records.severity == "severe"].groupby("first").abstinent.mean()
    assert severe.idxmax() == "counselling"
    assert best.act({"severity": "severe"}) == "medication"
    fixed = {"first": "medication", "second": "switch"}
    assigned = scm.sample(50_000, seed=0, do=fixed).abstinent
    assert scm.value(fixed) == pytest.approx(assigned.mean(), abs=4 * assigned.sem())
    for regime in best, fixed:
        answer = cb.dtr_bounds(dtr, records).value(regime)
        assert answer.lower < scm.value(regime) < answer.upper


@pytest.fixture(scope="module")
def unbounded():
    def program():
        x = pyro.sample("X", dist.Bernoulli(0.5))
        pyro.sample("Y", dist.Normal(x, 1.0))

    return cb.SCM(program, cb.CausalDiagram.parse("X -> Y"))


def test_an_unbounded_outcome_needs_a_range_and_clipping(unbounded):
    with pytest.raises(cb.ModelError, match="no known limits"):
        cb.DTR.from_scm(unbounded, ["X"], "Y")
    with pytest.raises(cb.ModelError, match="clip=True"):
        cb.DTR.from_scm(unbounded, ["X"], "Y", outcome_range=(0, 3))
    dtr = cb.DTR.from_scm(unbounded, ["X"], "Y", outcome_range=(0, 3), clip=True, minimize=True)
    assert dtr.randomized == ("X",)
    assert unbounded.best_regime(dtr).act({}) == 0
    clipped = stats.norm(1).expect(lambda y: np.clip(y, 0, 3), points=[0, 3], lb=-9, ub=11)
    assert unbounded.value({"X": 1}, dtr) == pytest.approx(clipped)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stages": [(["S"], "X"), (["S"], "W")]}, "names 'S' 2 times"),
        ({"stages": ["S", "X"]}, "stages must list"),
        ({"randomized": ["x"]}, "Did you mean 'X'"),
        ({"levels": {"X": [0, 0]}}, "list 0 2 times"),
        ({"outcome_range": (1, 1)}, "low < high"),
    ],
)
def test_a_bad_design_is_refused(settings, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.DTR(**{"stages": [(["S"], "X")], "outcome": "Y"} | settings)
