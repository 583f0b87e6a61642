"""A solve that did not finish never passes as an answer."""

import signal
from itertools import count

import highspy
import pytest
from pyscipopt import SCIP_EVENTTYPE
from random_models import Model

import causalbrl as cb
from causalbrl.causal.bounding import polynomial

EFFECT = cb.queries.average_effect("X", "Y")
INSTRUMENT = Model("Z -> X -> Y, X <-> Y", 1)
TWO_DISTRICTS = Model("X -> M -> Y, X <-> M, M -> Z -> Y, Z <-> Y", 1)
HELPED = "P(Y[X=1] > Y[X=0])"
FAILURES = [
    status for name, status in highspy.HighsModelStatus.__members__.items() if name != "kOptimal"
]


def solved(model, query=EFFECT):
    return cb.bounds(query, model.diagram, model.sample(5000, 0), "n")


def assert_only_looser(answer, right):
    assert answer.lower <= right.lower + 1e-6
    assert answer.upper >= right.upper - 1e-6
    if answer.sharp:
        assert (answer.lower, answer.upper) == pytest.approx((right.lower, right.upper), abs=1e-5)


@pytest.mark.parametrize("status", FAILURES, ids=str)
@pytest.mark.parametrize("query", [EFFECT, cb.queries.risk_ratio("X", "Y")])
def test_highs_may_fail_at_any_call(monkeypatch, status, query):
    right, real = solved(INSTRUMENT, query), highspy.Highs.getModelStatus
    interval, sharp = right.confidence_interval(), []
    for good_calls in range(8):
        calls = count()

        def failing(self, calls=calls, good_calls=good_calls):
            return real(self) if next(calls) < good_calls else status

        monkeypatch.setattr(highspy.Highs, "getModelStatus", failing)
        assert_only_looser(answer := solved(INSTRUMENT, query), right)
        low, high = answer.confidence_interval()
        assert low <= interval[0] + 1e-6
        assert high >= interval[1] - 1e-6
        sharp.append(answer.sharp)
    assert not sharp[0]


@pytest.mark.parametrize("call", ["addRows", "addCols", "changeColsCost"])
def test_highs_may_refuse_part_of_a_program(monkeypatch, call):
    right = solved(INSTRUMENT)
    monkeypatch.setattr(highspy.Highs, call, lambda *_: highspy.HighsStatus.kError)
    assert_only_looser(answer := solved(INSTRUMENT), right)
    assert not answer.sharp


@pytest.mark.parametrize("status", ["unknown", "inforunbd", "unbounded", "infeasible", "raises"])
def test_scip_may_fail(monkeypatch, status):
    class Failing(polynomial.Model):
        def optimize(self):
            if status == "raises":
                raise Exception("SCIP: error in LP solver!")
            super().optimize()

        def getStatus(self):
            return status

        def getDualbound(self):
            return -0.99

    right = solved(TWO_DISTRICTS, HELPED)
    assert (right.sharp, right.method) == (True, "polynomial program")
    monkeypatch.setattr(polynomial, "Model", Failing)
    assert_only_looser(answer := solved(TWO_DISTRICTS, HELPED), right)
    assert not answer.sharp


def test_ctrl_c_stops_scip_and_gives_no_answer(monkeypatch):
    statuses = []

    class Interrupted(polynomial.Model):
        def optimize(self):
            def press(*_):
                signal.raise_signal(signal.SIGINT)

            self.attachEventHandlerCallback(press, [SCIP_EVENTTYPE.FIRSTLPSOLVED])
            super().optimize()
            statuses.append(self.getStatus())

    monkeypatch.setattr(polynomial, "Model", Interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        with pytest.raises(KeyboardInterrupt):
            solved(TWO_DISTRICTS, HELPED)
    finally:
        signal.signal(signal.SIGINT, before)
    assert statuses == ["userinterrupt"]
