"""A sweep goes on from its checkpoint, and never reuses a row that would now differ."""

import subprocess
import sys
from functools import partial

import pytest
from causalbrl.models import alcohol, chain
from pandas.testing import assert_frame_equal

import causalbrl as cb
from causalbrl.experiments import resuming

WORLD, PRIOR = chain.world(), chain.prior("full")
BOLT = partial(cb.BOLT, PRIOR, chain.reward)
SIZES = {"steps": 100, "trials": 8, "seed": 0}


@pytest.fixture
def rows_run(monkeypatch):
    """The agents whose rows were run in full."""
    agents = []

    def run(agent, world, steps, trials, *rest, **options):
        agents.extend([agent] * (trials > 1))
        return cb.run(agent, world, steps, trials, *rest, **options)

    monkeypatch.setattr(resuming, "run", run)
    return agents


def test_an_interrupted_sweep_runs_only_what_is_left(tmp_path, rows_run):
    def interrupted(eta):
        if eta == 50:
            raise KeyboardInterrupt
        return BOLT(eta)

    sweep = partial(cb.sweep, world=WORLD, grid={"eta": [1, 7, 50, 99]}, **SIZES)
    with pytest.raises(KeyboardInterrupt):
        sweep(interrupted, checkpoint=tmp_path)
    assert_frame_equal(sweep(BOLT, checkpoint=tmp_path), sweep(BOLT), check_exact=True)
    assert [agent.settings["eta"] for agent in rows_run] == [1, 7, 50, 99]


def test_learners_resume(tmp_path, rows_run):
    def sweep(**options):
        learners = {"UC": cb.UCDTR(alcohol.dtr()), "PS": cb.PSDTR(alcohol.dtr())}
        return cb.sweep(learners, alcohol.scm(), episodes=50, trials=4, seed=0, **options)

    sweep(checkpoint=tmp_path)
    assert_frame_equal(sweep(checkpoint=tmp_path), sweep(), check_exact=True)
    assert len(rows_run) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"steps": 101},
        {"trials": 9},
        {"world": chain.world(slip=0.2001)},
        {"agents": BOLT(discount=0.9)},
        {"agents": cb.BOLT(PRIOR.update([0], [0], [1]), chain.reward)},
        {"agents": cb.BOLT(PRIOR, lambda *step: 2 * chain.reward(*step))},
    ],
)
def test_any_change_runs_the_row_afresh(tmp_path, rows_run, change):
    given = {"agents": BOLT(), "world": WORLD, **SIZES}
    cb.sweep(**given, checkpoint=tmp_path)
    table = cb.sweep(**given | change, checkpoint=tmp_path)
    assert len(rows_run) == 2
    assert_frame_equal(table, cb.sweep(**given | change), check_exact=True)


SCRIPT = """
import numpy as np, causalbrl as cb
LATE = {late}
class Own:
    def __init__(self):
        self.steps, self.random, self.names = 0, np.random.default_rng(), {{"a", "b", "c"}}
    def act(self, state):
        return LATE if self.steps > {after} else int(self.random.integers(2))
    def observe(self, state, action, next_state):
        self.steps += 1
world = cb.MDP(np.ones((1, 2, 1)), [[0, 1]])
cb.sweep(Own(), world, steps=100, trials=3, seed=0, checkpoint="rows")
"""


def test_a_users_agent_is_known_in_a_new_process_until_its_code_changes(tmp_path):
    counts = []
    for late, after in (0, 50), (0, 50), (1, 50), (1, 60):
        code = SCRIPT.format(late=late, after=after)
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
        counts.append(len(list((tmp_path / "rows").iterdir())))
    assert counts == [1, 1, 2, 3]


def test_an_agent_that_reads_a_changed_file_is_noticed(tmp_path):
    class Reader:
        path = str(tmp_path / "action")

        def act(self, state):
            with open(self.path) as file:
                return int(file.read())

        def observe(self, state, action, next_state):
            pass

    sweep = partial(cb.sweep, Reader(), WORLD, **SIZES, checkpoint=tmp_path / "rows")
    (tmp_path / "action").write_text("0")
    sweep()
    (tmp_path / "action").write_text("1")
    with pytest.raises(cb.DataError, match="no longer acts as it did"):
        sweep()


def test_a_damaged_row_and_a_missing_seed_are_named(tmp_path):
    cb.sweep(BOLT, WORLD, **SIZES, checkpoint=tmp_path)
    (row,) = tmp_path.iterdir()
    row.write_bytes(row.read_bytes()[:-9])
    with pytest.raises(cb.DataError, match=f"Delete {row}"):
        cb.sweep(BOLT, WORLD, **SIZES, checkpoint=tmp_path)
    with pytest.raises(cb.CausalBRLError, match="needs a seed"):
        cb.sweep(BOLT, WORLD, steps=5, checkpoint=tmp_path)


def test_a_module_that_the_agent_imports_as_it_runs_counts_too(tmp_path):
    code = SCRIPT.format(late=0, after="AFTER")
    code = code.replace("return LATE", "from settings import AFTER; return LATE")
    for after in 50, 50, 600:
        (tmp_path / "settings.py").write_text(f"AFTER = {after}")
        subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, check=True)
    assert len(list((tmp_path / "rows").iterdir())) == 2
