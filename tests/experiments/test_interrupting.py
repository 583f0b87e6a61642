"""A real SIGINT stops a run within a second, whatever it is doing."""

import os
import signal
import subprocess
import sys
import time

import pytest

import causalbrl as cb

SCRIPT = """
import signal, time, threading, joblib, numpy as np, causalbrl as cb
signal.alarm(150)  # a run that is deaf fails the test, and does not hang it
world = cb.MDP(np.full((5, 2, 5), 0.2), np.eye(5, 2))
prior, rewards = cb.MDPPrior.sparse(world), world.rewards

class Sleeper:
    def act(self, state):
        time.sleep(600)
    def observe(self, state, action, next_state):
        pass

{before}
try:
    print("started", flush=True)
    {run}
except KeyboardInterrupt:
    print("stopped", flush=True)
{after}
"""
WARM = "cb.run(cb.{}, world, 1)".format
ENDED = """
for thread in threading.enumerate():
    if thread.name == "causalbrl trials":
        thread.join(20)
        assert not thread.is_alive()
assert cb.run(cb.BOLT(prior, rewards), world, 10).mean >= 0
"""
CASES = {
    "many steps": (
        WARM("BOLT(prior, rewards)"),
        "cb.run(cb.BOLT(prior, rewards), world, 10**12, trials=9)",
        ENDED,
    ),
    "one long step": (
        WARM("BAMCP(prior, rewards)") + "; slow = cb.BAMCP(prior, rewards, 3 * 10**6)",
        "cb.run(slow, world, 1000, workers=1)",
        "",
    ),
    "python": ("", "cb.run(Sleeper(), world, 5)", ""),
    "processes": (
        "joblib.parallel_config('loky', n_jobs=2)",
        "cb.run(Sleeper(), world, 5, trials=4)",
        "",
    ),
    "compiling": ("slow = cb.BAMCP(prior, rewards)", "cb.run(slow, world, 10**9)", ""),
    "compiling in a sweep": (
        "cb.sweep; import pandas",
        "cb.sweep(lambda: cb.BAMCP(prior, rewards), world, steps=10**9)",
        "",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c(case, tmp_path):
    before, run, after = CASES[case]
    cold = {"NUMBA_CACHE_DIR": str(tmp_path)} if case.startswith("compiling") else {}
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(before=before, run=run, after=after)],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | cold,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(2)
            sent = time.monotonic()
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "stopped\n"
            assert time.monotonic() - sent < 1
            assert child.wait(30) == 0
        finally:
            child.kill()


def test_an_interrupt_that_python_drops_is_sent_again():
    class Finaliser:
        def __del__(self):
            raise KeyboardInterrupt

    def make():
        Finaliser()
        for _ in range(500):
            time.sleep(0.01)
        went_on.append(True)

    went_on = []
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        cb.sweep(make, cb.MDP([[[1.0]]], [[1.0]]), steps=1)
    signal.signal(signal.SIGINT, usual)
    assert not went_on
