"""Learners of regimes, against `causalrl` and against UCᶜ-DTR's own statement in cvxpy."""

from collections.abc import Iterator
from functools import partial

from causalbrl.models import random_dtr
from causalrl.agents.offline_online import UCDTR
from causalrl.data.dataset import generate_logs
from causalrl.envs.suite.seq_dtr import SequentialDTREnv

import causalbrl as cb
from benchmarks.timing import Comparison, Timing, measure, seconds


def in_causalrl(stages: int, episodes: int = 5000) -> float:
    """Its UCDTR in its own problem, whose states and treatments are binary, as ours are."""
    env = SequentialDTREnv(stages, seed=0)
    agent = UCDTR(env.n_states, env.n_actions, seed=0)
    agent.ingest_offline(generate_logs(env, 2000, seed=0))

    def trial() -> None:
        for _ in range(episodes):
            seen, is_over = env.reset()[0], False
            while not is_over:
                action = agent.act(seen)
                following, reward, is_over, _, _ = env.step(action)
                agent.update(seen, action, reward)
                seen = following

    return seconds(trial, episodes)


def through_run(learner, scm: cb.SCM, episodes: int, trials: int) -> Timing:
    job = partial(cb.run, learner, scm, episodes=episodes, trials=trials, seed=0, workers=1)
    return measure(job, episodes * trials)


def by_hand(learner: cb.UCDTR, patients: list[dict[str, int]]) -> None:
    """The patients' states do not respond to the treatments, which does not matter for timing."""
    learner = learner.copy()
    for patient in patients:
        history = {"S1": patient["S1"]}
        history |= {"X1": learner.act(history), "S2": patient["S2"]}
        learner.observe(history | {"X2": learner.act(history), "Y": patient["Y"]})


def compare() -> Iterator[Comparison]:
    for stages, trials in (2, 100), (4, 10):
        scm, dtr = random_dtr.scm(seed=0, stages=stages), random_dtr.dtr(stages=stages)
        records = scm.sample(20_000, seed=0)
        limits, peer = cb.dtr_bounds(dtr, records), ("`causalrl`", in_causalrl(stages))
        ours = through_run(cb.UCDTR(dtr, limits), scm, 10_000, trials)
        yield Comparison(f"UCᶜ-DTR, {stages} stages", ours, *peer, 30 if stages == 2 else None)
        bayes = through_run(cb.BayesDTR(dtr, records), scm, 10_000, trials)
        yield Comparison(f"`BayesDTR`, {stages} stages", bayes, "`UCDTR`", ours.warm, 0.5)
        for learner in cb.PSDTR(dtr), cb.UniformDTR(dtr):
            name = f"`{type(learner).__name__}`, {stages} stages"
            yield Comparison(name, through_run(learner, scm, 10_000, trials), *peer)
        if stages == 2:
            stated = through_run(cb.UCDTR(dtr, limits, solver="cvxpy"), scm, 50, 1).warm
            yield Comparison("UCᶜ-DTR, 2 stages", ours, '`solver="cvxpy"`', stated, 1000)
            long = through_run(cb.UCDTR(dtr, limits), scm, 100_000, trials // 10)
            yield Comparison("UCᶜ-DTR, ten times the episodes", long, *peer)
            job = partial(by_hand, cb.UCDTR(dtr, limits, seed=0), records.to_dict("records"))
            yield Comparison("UCᶜ-DTR, `act` and `observe`", measure(job, len(records)), *peer)
