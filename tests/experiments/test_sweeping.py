import random
from functools import partial

import numpy as np
import pytest
from causalbrl.models import chain, paint_polish, random_dtr
from scipy import stats

import causalbrl as cb
from causalbrl.cli import main
from causalbrl.experiments import learners

WORLD, PRIOR = chain.world(), chain.prior("full")
BOLT, BEB = (partial(agent, PRIOR, chain.reward) for agent in (cb.BOLT, cb.BEB))


def test_each_row_is_a_run_on_the_same_seed_with_students_intervals():
    agents = {"first": cb.Exploit(PRIOR, chain.reward), "BOLT": BOLT, "BEB": BEB}
    grid = {"eta": [0, 7], "beta": [1], "discount": [0.95]}
    table = cb.sweep(agents, WORLD, grid, steps=200, trials=30, seed=3)
    assert table["agent"].tolist() == ["first", "BOLT", "BOLT", "BEB"]
    first, third = (cb.run(a, WORLD, 200, 30, 3).total_reward for a in (agents["first"], BOLT(7)))
    row = table.iloc[2]
    assert (row["eta"], row["mean"]) == (7, pytest.approx(third.mean()))
    assert (row["low"], row["high"]) == pytest.approx(
        stats.ttest_1samp(third, 0).confidence_interval()
    )
    paired = stats.ttest_rel(third, first).confidence_interval()
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(paired)
    ax = cb.plots.sweep(table, "eta", "beta")
    assert ax.lines[1].get_ydata().tolist() == table["mean"][1:3].tolist()


def test_rows_share_their_random_numbers_even_with_no_seed():
    table = cb.sweep(BOLT, WORLD, {"eta": [1, 1]}, steps=50, trials=5)
    assert table["mean"][0] == table["mean"][1]


@pytest.mark.parametrize(
    ("grid", "message"),
    [({"etta": [1]}, "No agent takes"), ({"eta": 3}, "list of values"), ([1], "dict of lists")],
)
def test_bad_grids_are_refused(grid, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.sweep(BOLT, WORLD, grid, steps=5)


class Coin:
    def __init__(self, generator):
        self.generator = generator

    def act(self, state):
        return int(self.generator.random() < 0.5)

    def observe(self, state, action, next_state):
        pass


@pytest.mark.parametrize("new", [np.random.default_rng, random.Random, np.random.RandomState])
def test_a_users_agent_gets_fresh_random_numbers_in_each_trial(new):
    sure = chain.world(slip=0)
    result, again = (cb.run(Coin(new(0)), sure, 200, trials=60, seed=0) for _ in range(2))
    low, high = result.confidence_interval(0.999)
    assert low < cb.evaluate(sure, "uniform", 1, horizon=200)[0] < high
    assert (result.curve == again.curve).all()


def test_a_users_agent_sees_labels_and_the_extras_that_it_names():
    seen = []

    class Finisher:
        def act(self, state):
            return ("done" if state == ("PL-",) else "shortcut", 0)

        def observe(self, state, action, next_state, terminated, reward):
            seen.append((next_state, reward, terminated))

    total = cb.run(Finisher(), paint_polish.world(), 300, seed=0).mean
    assert total == sum(reward for _, reward, _ in seen)
    assert {step for step in seen if step[2]} == {(("done",), 10, True)}


def test_a_subclass_that_acts_in_its_own_way_is_not_bypassed():
    class Stubborn(cb.Exploit):
        def act(self, state):
            return chain.RETURN

    assert cb.run(Stubborn(PRIOR, chain.reward), chain.world(slip=0), 50).mean == pytest.approx(10)


def test_a_faulty_agent_is_named():
    agent = Coin(random.Random(0))
    agent.act = lambda state: 2
    with pytest.raises(cb.DataError, match="2 is not a known value of the action"):
        cb.run(agent, WORLD, 5)
    agent.observe = lambda state: None
    with pytest.raises(cb.ModelError, match="must take"):
        cb.run(agent, WORLD, 5)


def test_one_command_redraws_the_paper(tmp_path, capsys):
    assert main(["reproduce", "bolt", "--output", str(tmp_path), "--trials", "12"]) == 0
    printed = capsys.readouterr().out
    assert "(175.4)" in printed
    assert "holds   The structured prior beats the flat one" in printed
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "table1",
        "figure2",
        "figure3",
        "marble_maze",
    }


def test_a_sweep_finds_each_designs_truth_once_and_keeps_them_apart(monkeypatch):
    scm, best = random_dtr.scm(seed=0), random_dtr.dtr()
    worst = cb.DTR(best.stages, best.outcome, best.levels, minimize=True)
    agents = {"a": cb.UCDTR(best), "b": cb.UCDTR(worst), "c": cb.PSDTR(random_dtr.dtr())}
    sizes = {"episodes": 200, "trials": 5, "seed": 0}
    alone = [cb.run(agent, scm, **sizes).mean for agent in agents.values()]
    found, truth = [], learners.Truth
    monkeypatch.setattr(learners, "Truth", lambda *given: found.append(given) or truth(*given))
    assert cb.sweep(agents, scm, **sizes)["mean"].tolist() == alone
    assert len(found) == 2
