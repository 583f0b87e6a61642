"""Whatever is loaded goes on as the original does, bit for bit."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import saved_things as things

import causalbrl as cb
from causalbrl.saving import working
from causalbrl.saving.agents import AGENTS
from causalbrl.saving.kinds import NAMES

pytestmark = pytest.mark.filterwarnings("ignore:Every state and action draws")


@pytest.mark.parametrize("name", things.NAMES)
def test_a_loaded_thing_goes_on_as_the_original_does(name, tmp_path):
    original = loaded = things.make(name)
    paths = tmp_path / "original", tmp_path / "loaded"
    for _ in range(3):
        things.save(name, loaded, paths[1])
        loaded = cb.load(paths[1])
        assert type(loaded) is type(original)
        for thing, path in zip((original, loaded), paths, strict=True):
            things.save(name, thing, path)
        assert paths[0].read_bytes() == paths[1].read_bytes()
        assert things.go_on(name, loaded) == things.go_on(name, original)


class Reloaded:
    """An agent or learner that is saved and loaded before each of its moves."""

    def __init__(self, thing, path):
        self.thing, self.path = thing, path

    def __getattr__(self, name):
        if name in ("act", "observe"):
            cb.save(self.thing, self.path)
            self.thing = cb.load(self.path)
        return getattr(self.thing, name)


@pytest.mark.parametrize("name", [name for name in things.AGENTS if "many" not in name])
def test_an_agent_may_be_saved_at_any_moment_from_its_first(name, tmp_path):
    world = things.problem(things.AGENTS[name][1])[2]
    expected = things.step(things.new_agent(name), world, 3, 12)
    assert things.step(Reloaded(things.new_agent(name), tmp_path / "f"), world, 3, 12) == expected


@pytest.mark.parametrize("name", [name for name in things.LEARNERS if "cvxpy" not in name])
def test_a_learner_may_be_saved_at_any_moment_from_its_first(name, tmp_path):
    expected = things.treat(things.LEARNERS[name](), 3, 8)
    assert things.treat(Reloaded(things.LEARNERS[name](), tmp_path / "f"), 3, 8) == expected


def test_every_public_agent_and_learner_is_tried():
    public = {getattr(cb, name) for name in cb.__all__}
    actors = {own for own in public if isinstance(own, type) and hasattr(own, "observe")}
    assert actors <= set(NAMES)
    assert {own.__name__ for own in actors} <= {name.split(",")[0] for name in things.NAMES}


def test_every_parameter_of_an_agent_is_saved():
    apart = {"prior", "rewards", "discount", "tolerance", "seed", "horizon", "bounds"}
    for kind, settings in AGENTS.values():
        assert set(inspect.signature(kind).parameters) - apart == set(settings)


def test_the_cases_reach_what_they_are_named_for():
    assert things.make("UCDTR, contradicted").conflicts
    assert things.make("BOLT, endings learned").posterior.endings.max() == 1
    assert not things.make("BOLT, hidden").posterior.exact
    assert len(things.make("BOLT, shown").posterior.structure.views) == 2
    models = {type(things.make(name).knowledge.model).__name__ for name in [*things.AGENTS][:4]}
    assert models == {"Dense", "Patient", "Outlook"}


def test_a_new_process_goes_on_alike_without_torch(tmp_path):
    expected = []
    for number, name in enumerate(things.NAMES):
        things.save(name, thing := things.make(name), tmp_path / f"{number}")
        if name in things.AGENTS:
            cb.save(things.problem(things.AGENTS[name][1])[2], tmp_path / f"{number}.world")
        expected.append(things.go_on(name, thing))
    code = """
import json, sys
sys.path.append(sys.argv[1])
import causalbrl as cb, saved_things as things
print(json.dumps([
    things.go_on(name, cb.load(f"{at}"), cb.load(f"{at}.world") if name in things.AGENTS else None)
    for at, name in enumerate(things.NAMES)
]))
assert not {"torch", "pyro"} & set(sys.modules)
"""
    command = [sys.executable, "-c", code, str(Path(things.__file__).parent)]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path)) == expected


@pytest.mark.parametrize("name", ["BOLT, dense", "BOLT, flat", "BayesDTR, records"])
def test_trials_from_a_loaded_thing_are_the_same(name, tmp_path):
    cb.save(original := things.make(name), tmp_path / "file")
    loaded = cb.load(tmp_path / "file")
    if name in things.AGENTS:
        world = things.problem(things.AGENTS[name][1])[2]
        one, other = (cb.run(own, world, 200, trials=3, seed=0) for own in (original, loaded))
        assert (one.curve == other.curve).all()
    else:
        assert loaded.trust() == original.trust()


@pytest.mark.parametrize("name", [*things.AGENTS, *things.LEARNERS])
def test_what_was_learned_outlasts_a_change_of_the_internals(name, tmp_path, monkeypatch):
    cb.save(original := things.make(name), tmp_path / "file")
    monkeypatch.setattr(working, "REVISION", working.REVISION + 1)
    loaded = cb.load(tmp_path / "file")
    if name in things.LEARNERS:
        assert things.facts(loaded) == things.facts(original)
    else:
        one, other = (own.posterior.mean_transitions(sparse=True) for own in (loaded, original))
        assert (one != other).nnz == 0
    if name in ("BEB, bounded", "RMax", "RMax, flat", "VarianceBonus", "Boltzmann"):
        np.testing.assert_allclose(loaded.q_values(), original.q_values(), atol=0.2)
    things.go_on(name, loaded)
