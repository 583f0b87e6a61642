"""Trials give the same numbers wherever they run."""

import os
import signal
import threading
import time
import warnings
from functools import partial

import joblib
import numpy as np
import pytest
from causalbrl.models import alcohol, chain
from distributed import Client, LocalCluster

import causalbrl as cb

WORLD, PRIOR = chain.world(), chain.prior("full")
BOLT = partial(cb.BOLT, PRIOR, chain.reward)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def coin(on_step=lambda: None):
    class Coin:  # local, as a notebook's class is, so workers cannot import it
        generator = None

        def reseed(self, seed):
            self.generator = np.random.default_rng(seed)

        def act(self, state):
            on_step()
            return int(self.generator.random() < 0.3)

        def observe(self, state, action, next_state):
            pass

    return Coin()


def assert_same(one, other):
    assert one.curve.tobytes() == other.curve.tobytes()
    assert one.total_reward.tobytes() == other.total_reward.tobytes()


RUNS = {
    "compiled": lambda: partial(cb.run, BOLT(7), WORLD, 200),
    "stepped": lambda: partial(cb.run, coin(), WORLD, 200),
    "learner": lambda: partial(cb.run, cb.UCDTR(alcohol.dtr()), alcohol.scm(), episodes=200),
}


@pytest.mark.parametrize("kind", RUNS)
def test_a_dask_cluster_gives_what_one_thread_does(client, kind):
    run = partial(RUNS[kind](), trials=70, seed=1)
    alone = run(workers=1)
    before = client.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config(backend="dask"):
        assert_same(run(), alone)
    after = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(after.values()) > sum(before.values())


def test_workers_load_kernels_from_disk_and_do_not_compile_them_again(client):
    def hits():
        from causalbrl.experiments.agents import _run

        return len(_run.stats.cache_hits), len(_run.stats.cache_misses)

    cb.run(BOLT(7), WORLD, 5)
    with joblib.parallel_config(backend="dask"):
        cb.run(BOLT(7), WORLD, 5, trials=20)
    assert np.sum([*client.run(hits).values()], axis=0).astype(bool).tolist() == [True, False]


def test_sweeps_and_bootstraps_run_on_the_cluster(client):
    def work():
        table = cb.sweep(BOLT, WORLD, {"eta": [1, 7]}, steps=100, trials=20, seed=0)
        records = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
        answer = cb.dtr_bounds(cb.DTR([([], "X")], "Y"), records, "n").value({"X": 1})
        return table.to_dict(), answer.confidence_interval(0.9, "bootstrap", resamples=99, seed=0)

    with joblib.parallel_config(backend="dask"):
        spread = work()
    assert spread == work()


def test_a_worker_that_is_killed_midway_changes_nothing(client):
    agent = cb.BAMCP(PRIOR, chain.reward, simulations=300)
    alone = cb.run(agent, WORLD, 100, trials=64, seed=2, workers=1)
    address, victim = next(iter(client.run(os.getpid).items()))
    killed = threading.Event()

    def progress():
        states = client.run(
            lambda dask_worker: (dask_worker.state.executed_count, len(dask_worker.active_keys)),
            workers=[address],
        )
        return states[address]

    def kill_when_busy(start=progress()[0], deadline=time.monotonic() + 120):  # noqa: B008
        while time.monotonic() < deadline:
            done, busy = progress()
            if done > start and busy:
                os.kill(victim, signal.SIGKILL)
                return killed.set()

    killer = threading.Thread(target=kill_when_busy)
    killer.start()
    with joblib.parallel_config(backend="dask"):
        spread = cb.run(agent, WORLD, 100, trials=64, seed=2)
    was_midway = killed.is_set()
    killer.join()
    assert was_midway
    assert_same(spread, alone)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_loky_steps_python_agents_in_other_processes(tmp_path, capsys):
    agent = coin(lambda: (tmp_path / str(os.getpid())).touch())
    with joblib.parallel_config(backend="loky"):
        spread = cb.run(agent, WORLD, 20, trials=9, seed=0, workers=2, progress=True)
    assert "180/180" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} - {str(os.getpid())}
    assert_same(spread, cb.run(agent, WORLD, 20, trials=9, seed=0))


def test_a_workers_error_comes_back_as_itself():
    agent = coin()
    agent.act = lambda state: 2
    with joblib.parallel_config("loky", n_jobs=2), pytest.raises(cb.DataError, match="2 is not"):
        cb.run(agent, WORLD, 5, trials=4)


def test_a_backend_that_only_returns_lists_will_do():
    """Ray's is a kind of this one."""
    with (
        joblib.parallel_config("multiprocessing", n_jobs=2),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        alone = cb.run(BOLT(7), WORLD, 50, trials=9, seed=0, workers=1)
        assert_same(cb.run(BOLT(7), WORLD, 50, trials=9, seed=0), alone)
