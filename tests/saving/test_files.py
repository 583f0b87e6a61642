"""Writing files, what they cannot hold, and the files of every released format."""

import datetime
import json
import os
from pathlib import Path

import pandas as pd
import pytest
import saved_things as things
from sklearn.tree import DecisionTreeRegressor

import causalbrl as cb
from causalbrl.saving import archive

FORMATS = Path(__file__).parent / "formats"


def assert_close(found, expected):
    if isinstance(expected, list):
        assert len(found) == len(expected)
        for one, other in zip(found, expected, strict=True):
            assert_close(one, other)
    else:
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore::causalbrl.CausalBRLWarning")
@pytest.mark.parametrize("version", range(1, archive.VERSION + 1))
def test_the_files_of_each_format_open_whole_and_go_on(version):
    expected = json.loads((FORMATS / str(version) / "expected.json").read_text())
    assert {path.stem for path in (FORMATS / str(version)).glob("*.cbrl")} == set(expected)
    names = {things.stem(name): name for name in things.NAMES}
    for stem, facts in expected.items():
        loaded = cb.load(FORMATS / str(version) / f"{stem}.cbrl")
        assert_close(things.facts(loaded), facts)
        assert things.go_on(names[stem], loaded)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_save_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    path, prior = tmp_path / "trial.cbrl", cb.MDPPrior.flat(2, 1)
    cb.save(prior, path)

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((cb.CausalBRLError, KeyboardInterrupt)):
        cb.save(prior.update([0], [0], [1]), path)
    assert list(tmp_path.iterdir()) == [path]
    assert cb.load(path).num_observations == 0


def test_saving_keeps_a_link_and_a_private_mode(tmp_path):
    path, link, prior = tmp_path / "trial", tmp_path / "link", cb.MDPPrior.flat(2, 1)
    path.touch(0o600)
    link.symlink_to(path)
    cb.save(prior, link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert cb.load(path).num_states == 2


def test_constraints_must_be_handed_back(tmp_path):
    learner = cb.UCDTR(things.design(), constraints=things.cautious, seed=0)
    things.treat(learner, 0, 3)
    cb.save(learner, path := tmp_path / "file")
    with pytest.raises(cb.CausalBRLError, match=r"cb.load\(path, constraints=function\)"):
        cb.load(path)
    for other in lambda p, history: [], lambda p, history: [p[1] <= 0.5] * ("X2" in history):
        with pytest.raises(cb.CausalBRLError, match="not those that the saved learner had"):
            cb.load(path, constraints=other)
    loaded = cb.load(path, constraints=things.cautious)
    assert things.treat(loaded, 1, 3) == things.treat(learner, 1, 3)


def test_a_menu_that_reads_a_number_must_be_handed_back(tmp_path):
    menu = {"X": lambda history: [0] if history["age"] > 80 else [0, 1]}
    dtr = cb.DTR([(["age"], "X")], "Y", {"X": [0, 1]}, continuous=["age"], available=menu)
    cb.save(dtr, path := tmp_path / "file")
    with pytest.raises(cb.CausalBRLError, match=r"reads 'age'.*available="):
        cb.load(path)
    assert cb.load(path, available=menu).available == menu
    with pytest.raises(cb.CausalBRLError, match="needs no constraints"):
        cb.load(path, available=menu, constraints=things.cautious)


def test_a_regime_remembers_the_records_that_chose_it(tmp_path):
    dtr, records = things.design(), things.records(400)
    study, limits = cb.estimate(dtr, records, seed=0), cb.dtr_bounds(dtr, records)
    backwards = pd.DataFrame(records)[::-1]
    for judge, again, regime in [
        (study, cb.estimate(dtr, records, seed=0), study.best_regime()),
        (limits, cb.dtr_bounds(dtr, backwards), limits.safest()),
    ]:
        cb.save(regime, tmp_path / "file")
        expected = judge.value(regime).confidence_interval()
        assert again.value(cb.load(tmp_path / "file")).confidence_interval() == expected
        assert judge.value(dict(regime)).confidence_interval() != expected
    others = cb.dtr_bounds(dtr, backwards[1:])
    assert repr(others.value(regime)) == repr(others.value(dict(regime)))
    worst = cb.dtr_bounds(things.design(minimize=True), records).safest()
    assert "not allowing for the regime having been chosen" in study.value(worst).method
    assert study.value(worst).estimate == study.value(dict(worst)).estimate


def test_a_regime_of_the_first_format_still_knows_its_records():
    limits = cb.dtr_bounds(things.design(), things.records(5))
    assert limits.cohort.chose(cb.load(FORMATS / "1" / "Regime_from_records.cbrl"))


class Own(cb.BOLT):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Own(cb.MDPPrior.flat(2, 1), [[0], [1]]), "your own kind of BOLT"),
        (lambda: cb.MDPPrior.flat(states=[datetime.date.min], num_actions=1), "is a date"),
        (lambda: things.RULES, "Pass dtr="),
        (lambda: things.fitted(outcome_model=DecisionTreeRegressor()), "only code can apply"),
        (lambda: [1], "A list cannot be saved"),
        (lambda: "trial.cbrl", "path comes second"),
    ],
)
def test_what_a_file_cannot_hold_is_refused_before_it_is_touched(tmp_path, make, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.save(make(), tmp_path / "file")
    assert not list(tmp_path.iterdir())


def test_bad_paths_are_named(tmp_path):
    prior = cb.MDPPrior.flat(2, 1)
    for call, message in [
        (lambda: cb.save(prior, tmp_path), "is not a file"),
        (lambda: cb.save(prior, tmp_path / "no" / "file"), "could not be written"),
        (lambda: cb.load(tmp_path / "file"), "There is no file"),
        (lambda: cb.load(3), "must be text"),
    ]:
        with pytest.raises(cb.CausalBRLError, match=message):
            call()
