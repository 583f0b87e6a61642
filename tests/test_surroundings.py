"""The package in threads, after a fork, and with nowhere to write."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from causalbrl.models import alcohol, chain, inventory
from sklearn.linear_model import Ridge

import causalbrl as cb

INSTRUMENT = "assigned -> received -> survived, received <-> survived"


def a_bit_of_everything(seed, prior=None, scm=None):
    prior, scm = prior or inventory.prior(), scm or alcohol.scm()
    agent = cb.BOLT(prior, inventory.reward, seed=seed)
    for stock in range(4):
        agent.observe(stock, 0, 0, outcomes={"demand": stock + seed % 3} if seed % 2 else None)
    world = chain.prior("semi").sample_mdp(chain.reward, seed)
    answer = cb.bounds("E(survived[received=1])", INSTRUMENT, cb.datasets.vitamin_a(), "n")
    return (
        agent.q_values().tobytes(),
        [draw.tobytes() for draw in agent.posterior.sample(seed).values()],
        cb.run(cb.PSRL(cb.MDPPrior.flat(5, 2), chain.reward), world, 50, 4, seed).curve.tobytes(),
        scm.sample(50, seed).to_dict(),
        answer.confidence_interval(method="bootstrap", resamples=10, seed=seed),
    )


def test_threads_can_share_a_prior_and_a_model_and_a_seed_settles_all():
    expected = [a_bit_of_everything(seed) for seed in range(8)]
    shared, usual = (inventory.prior(), alcohol.scm()), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda seed: a_bit_of_everything(seed, *shared), range(8)))
    finally:
        sys.setswitchinterval(usual)
    assert found == expected
    assert len({repr(own) for own in expected}) == 8


def large_tables(folder):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(300_000, 3)), columns=[*"ZXY"])
    frame.to_parquet(path := folder / "records.parquet")
    return [cb.bounds("E(Y[X=1])", "Z -> X -> Y, X <-> Y", own).lower for own in (frame, path)]


def large_model(folder):
    records = alcohol.scm().sample(100_000, seed=0)
    study = cb.estimate(alcohol.dtr(), records, outcome_model=Ridge(), seed=0)
    return round(study.value({"first": "medication", "second": "keep"}).estimate, 9)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("work", [lambda folder: a_bit_of_everything(1), large_tables, large_model])
def test_a_forked_child_gives_what_its_parent_did(work, tmp_path):
    before, context = work(tmp_path), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(work(tmp_path) != before), daemon=True)
    with warnings.catch_warnings(action="ignore"):  # that other threads are running
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


UNWRITABLE = """
import os, sys
if os.getuid() == 0:  # who may write anywhere, unless that power is given up
    import ctypes
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
try:
    open("probe", "w")
    sys.exit("the folder can be written to")
except PermissionError:
    pass
import causalbrl as cb
from causalbrl.cli import main
assert cb.__file__.startswith(os.getcwd())
print(cb.solve(cb.MDP([[[1.0]]], [[1.0]]), 0.5).values)
sys.exit(main(sys.argv[1:]))
"""  # noqa: E501


@pytest.mark.skipif(sys.platform != "linux", reason="it drops Linux's capabilities")
def test_a_read_only_install_and_home(tmp_path):
    home, plot = tmp_path / "home", tmp_path / "bounds.png"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(cb.__file__).parent, home / "causalbrl", ignore=skipped)
    cb.datasets.vitamin_a().to_csv(home / "trial.csv")
    command = ["bounds", "trial.csv", "--weights", "n", "--graph", INSTRUMENT, "--plot", plot]
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        printed = subprocess.check_output(
            [sys.executable, "-c", UNWRITABLE, *command, "--query", "E(survived[received=0])"],
            cwd=home,
            env={"HOME": str(home), "PYTHONUTF8": "1"},
            text=True,
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert printed.startswith("[2.]\nE(survived[received=0]): [0.9936, 0.9936]")
    assert plot.exists()
    assert not list(home.rglob("__pycache__"))
