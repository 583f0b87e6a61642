import json
import subprocess
import sys

import pandas as pd
import pytest
from causalbrl.models import alcohol, chain

import causalbrl as cb
from causalbrl.cli import main

MODEL = """
import causalbrl as cb

def reward(state, action, next_state):
    return float(action)

def prior():
    return cb.MDPPrior.flat(1, 2)

def world(pay=1.0):
    return cb.MDP([[[1.0], [1.0]]], [[0.0, pay]])

class Always:
    def __init__(self, action):
        self.action = action
    def act(self, state):
        return self.action
    def observe(self, state, action, next_state):
        pass

def broken():
    return 1 / 0
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(MODEL)
    cb.datasets.vitamin_a().to_csv("vitamin.csv", index=False)

    def call(line, *more, status=0):
        assert main([*line.split(), *more]) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return (
            printed.err if status else json.loads(printed.out) if "--json" in line else printed.out
        )

    return call


EFFECT = "--query", "E[survived | do(received=1)] - E[survived | do(received=0)]"


@pytest.mark.parametrize(
    ("graph", "more"),
    [
        ("digraph { assigned -> received -> survived; survived -> received [dir=both] }", ""),
        ("dag { U [latent] U -> {received survived} assigned -> received -> survived }", ""),
        ("assigned -> received -> survived\r\nreceived <- U -> survived\r\n", "--latent U"),
    ],
)
def test_bounds_takes_its_diagram_from_a_file(command, tmp_path, graph, more):
    (tmp_path / "graph").write_bytes(graph.encode("utf-8-sig"))
    line = f"bounds vitamin.csv --weights n --graph graph --json --plot a.png {more}"
    printed = command(line, *EFFECT)
    assert (printed["lower"], printed["upper"]) == pytest.approx((-0.1946, 0.0054), abs=5e-5)
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_bounds_joins_an_experiment(command):
    for name, table in zip(("survey.csv", "trial.csv"), cb.datasets.tian_pearl(), strict=True):
        table.to_csv(name, index=False)
    line = "bounds survey.csv --weights n --graph drug->death,drug<->death --json"
    necessity = "P(death[drug=0]=0 | drug=1, death=1)"
    assert command(line, "--query", necessity)["lower"] == 0
    printed = command(line, "--query", necessity, "--experiment", "drug=trial.csv")
    assert printed["lower"] == pytest.approx(1)


def test_regimes_reads_visits_and_bins_them(command):
    rows = [(who, 1, 30 + 10 * who, "ab"[who > 1], None) for who in range(4)]
    rows += [(who, 2, None, None, int(who != 0)) for who in range(4)]
    pd.DataFrame(rows, columns=["id", "week", "age", "drug", "well"]).to_csv("visits.csv")
    line = "regimes visits.csv --patient id --visit week --stage age:drug_1 --outcome well --json"
    for bins in "--cut age=50", "--quantiles age=2", "--quantiles age=0.5":
        printed = command(f"{line} {bins}")
        cut = printed["safest"][0]["age"][1:]
        assert printed["safest"] == [
            {"age": f"<{cut}", "drug_1": "a"},
            {"age": f">={cut}", "drug_1": "b"},
        ]
        assert printed["lower"] == printed["upper"] == 0.75


def test_run_gives_what_python_does(command, tmp_path):
    line = "run chain --prior semi --agent bolt --agent BEB --set eta=7 --set slip=0.3 --json"
    printed = command(line, "--steps", "50", "--trials", "4", "--plot", "reward.svg")
    agent = cb.BOLT(chain.prior("semi"), chain.reward, eta=7)
    result = cb.run(agent, chain.world(0.3), 50, trials=4, seed=0)
    assert [own["agent"] for own in printed["results"]] == ["BOLT", "BEB"]
    assert printed["results"][0]["trials"] == result.total_reward.tolist()
    assert (tmp_path / "reward.svg").exists()


def test_run_starts_a_learner_from_records(command):
    printed = command("run alcohol --episodes 50 --trials 3 --records 500 --seed 2 --json")
    learner = cb.BayesDTR(alcohol.dtr(), alcohol.scm().sample(500, seed=2))
    result = cb.run(learner, alcohol.scm(), episodes=50, trials=3, seed=2)
    assert (printed["measure"], printed["results"][0]["mean"]) == ("regret", result.mean)


def test_sweep_runs_a_users_own_file_and_agent(command, tmp_path):
    line = "sweep mine.py --agent Always --grid action=0,1 --set pay=2 --steps 10 --trials 2"
    assert [row["mean"] for row in command(f"{line} --json")["results"]] == [0, 20]
    assert "Mean total reward" in command(f"{line} --plot sweep.pdf")
    assert (tmp_path / "sweep.pdf").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run chian", "nor one of the zoo's alcohol, cancer, chain"),
        ("run chain", "give --prior NAME"),
        ("run river_swim --prior flta", "Did you mean 'flat'"),
        ("run mine.py --agent BLOT", "Did you mean 'BOLT'"),
        ("run mine.py --set etta=1", "Did you mean 'eta'"),
        ("run mine.py --set eta", "NAME=VALUE"),
        ("run mine.py --set eta=__import__('os')", "eta must be a number"),
        ("run mine.py --agent Always", "give --set action=VALUE"),
        ("run mine.py --agent broken", "mine.py, line 22: ZeroDivisionError"),
        ("run mine.py --plot nowhere/a.png", "no folder nowhere"),
        ("run absent.py", "no file 'absent.py'"),
        ("sweep mine.py --grid beta=1,2", "none has 'beta'"),
        ("bounds vitamin.csv --graph a.dot --query E(n)", "no file 'a.dot'"),
        ("bounds vitamin.csv --graph U->survived --query E(survived)", "--latent NAME"),
        ("regimes vitamin.csv --stage received --outcome n", "--range NAME=LOW,HIGH"),
        ("regimes vitamin.csv --stage received --outcome n --visit week", "both --patient and"),
    ],
)
def test_a_refusal_is_short_and_names_the_way_out(command, line, message):
    printed = command(line, status=2)
    assert message in printed
    assert printed.count("\n") <= 2


@pytest.mark.parametrize("name", ["bounds", "regimes", "run", "sweep", "demo", "reproduce"])
def test_help_has_examples_and_loads_nothing_heavy(name):
    code = f"""
import atexit, sys, causalbrl.cli
atexit.register(lambda: print("numpy" in sys.modules))
causalbrl.cli.main([{name!r}, "--help"])
"""
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"  causalbrl {name}" in printed
    assert printed.endswith("False\n")


def test_a_sweep_resumes_from_its_checkpoint(command, tmp_path):
    line = "sweep mine.py --grid eta=1,7 --steps 20 --trials 3 --json"
    first = command(line, "--checkpoint", "rows")
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "rows").iterdir()}
    assert command(line, "--checkpoint", "rows") == first == command(line)
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "rows").iterdir()} == written
    assert len(written) == 2


def test_the_safest_regime_can_be_saved_but_not_over_the_records(command):
    line = "regimes vitamin.csv --weights n --stage assigned:received --outcome survived --save"
    printed = command(line, "file")
    assert repr(cb.load("file")) in printed
    assert "would overwrite the records" in command(line, "./vitamin.csv", status=2)
