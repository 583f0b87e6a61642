"""Learners. Their arrays run over the tree of histories, stage by stage."""

import math
from typing import Any

import numpy as np

from causalbrl.dtr.learners.base import Learner
from causalbrl.dtr.learners.bayes import BayesDTR
from causalbrl.dtr.learners.posterior import bring_up_to_date
from causalbrl.dtr.learners.psdtr import PSDTR, UniformDTR
from causalbrl.dtr.learners.ucdtr import UCDTR
from causalbrl.saving.archive import Document
from causalbrl.saving.designs import read_design, read_records, write_design, write_records
from causalbrl.saving.parts import MOST_COUNT, Lacking, Part
from causalbrl.saving.working import learners_working, read_working, write_working

LEARNERS: dict[str, Any] = {
    "BayesDTR": BayesDTR,
    "PSDTR": PSDTR,
    "UCDTR": UCDTR,
    "UniformDTR": UniformDTR,
}
TALLIES = "visits", "arrivals", "squares"
BYTES_A_HISTORY = 1000


def write_learner(learner: Learner) -> Document:
    known, bounds = learner.known, getattr(learner, "bounds", None)
    return {
        "design": write_design(learner.dtr),
        "records": None if bounds is None else write_records(bounds.cohort.source),
        "episodes": learner.episodes,
        **{name: getattr(known, name) for name in TALLIES},
        **(_write_optimism(learner) if isinstance(learner, UCDTR) else {}),
        "stream": int(learner.space.stream[0]),
        "working": write_working(learners_working(learner, np.array([learner._planned]))),
    }


def constraints_of(learner: Any) -> Any:
    programs = learner._programs if isinstance(learner, UCDTR) else None
    return None if programs is None else programs.constraints


def _write_constraints(learner: Any) -> Document:
    programs, lifted = learner._programs, np.zeros(len(learner.known.visits), np.int64)
    lifted[list(learner._lifted)] = list(learner._lifted.values())
    at = np.array(list(programs.constrained), np.int64)
    return {"at": at, "extents": programs.extents, "dropped_at": lifted}


def _write_optimism(learner: UCDTR) -> Document:
    known = learner.known
    return {
        "settings": {"delta": learner.delta, "uses_cvxpy": learner.solver == "cvxpy"},
        "lower": known.lower,
        "upper": known.upper,
        "bounds_dropped_at": known.conflict.astype(np.int64),
        "constraints": None if constraints_of(learner) is None else _write_constraints(learner),
    }


def read_learner(part: Part) -> Learner:
    kind, dtr = LEARNERS[part.text("kind")], read_design(part.part("design"))
    histories = math.prod(shape.states * shape.treatments for shape in dtr.coding().shapes)
    part.spend(BYTES_A_HISTORY * min(histories, 2**62), "the design's histories")
    part.check(not dtr.exits, "design.some_left", "be false")
    bounds = read_records(part.part("records"), dtr) if part.has("records") else None
    learner: Learner
    if kind is UCDTR:
        learner = _new_optimist(part, dtr, bounds)
    else:
        learner = BayesDTR(dtr, bounds) if kind is BayesDTR else kind(dtr)
    known, tree = learner.known, learner.tree
    known.episodes[0] = part.whole("episodes", 0, int(MOST_COUNT))
    for name in TALLIES:  # the outcome's low end is a difference, which rounding can take below 0
        getattr(known, name)[:] = part.floats(name, getattr(known, name).shape, -1e-6, MOST_COUNT)
    for stage in range(len(dtr.stages)):
        totals, visits = (
            tree.rows(known.arrivals, stage).sum(axis=1),
            known.visits[tree.arms(stage)],
        )
        part.check(np.allclose(totals, visits) and (visits >= 0).all(), "visits", "fit arrivals")
    if isinstance(learner, UCDTR):
        _read_optimism(part, learner)
    learner.space.stream[:], planned = part.stream(), np.array([-1])
    if read_working(part, learners_working(learner, planned)):
        learner._planned, is_barred = int(planned[0]), tree.barred < 0
        part.check(np.isfinite(learner.space.q[~is_barred]), "working.plan", "be finite")
        learner.space.q[is_barred] = -math.inf
    elif kind is BayesDTR:
        bring_up_to_date(known, tree, learner.space)
    return learner


def _new_optimist(part: Part, dtr: Any, bounds: Any) -> UCDTR:
    """Its boxes are read, and not worked out again, because some may have been dropped."""
    settings, constraints = part.part("settings"), None
    if part.has("constraints"):
        if (constraints := part.loading.constraints) is None:
            raise Lacking(
                "This learner has constraints=, a function that no file can hold. Hand it back: "
                "cb.load(path, constraints=function)."
            )
        part.loading.used.add("constraints")
    solver = "cvxpy" if settings.flag("uses_cvxpy") else "auto"
    learner = UCDTR(dtr, None, settings.number("delta", 1e-290), solver, constraints)
    learner.bounds = bounds
    return learner


def _read_optimism(part: Part, learner: UCDTR) -> None:
    known, tree, end = learner.known, learner.tree, learner.episodes + 1
    known.lower[:] = part.floats("lower", known.lower.shape, -1e-9, 1 + 1e-9)
    known.upper[:] = part.floats("upper", known.upper.shape, -1e-9, 1 + 1e-9)
    part.check(known.lower <= known.upper, "lower", "not pass upper")
    known.conflict[:] = part.codes("bounds_dropped_at", known.conflict.shape, end)
    part.check(known.visits % 1 == 0, "visits", "be whole")
    known.shrink[known.visits > 0] = 1.0 / np.sqrt(known.visits[known.visits > 0])
    for stage in range(len(tree.treatments)):
        visits = np.maximum(known.visits[tree.arms(stage), None], 1.0)
        tree.rows(known.centre, stage)[:] = tree.rows(known.arrivals, stage) / visits
    if part.has("constraints"):
        _read_constraints(part.part("constraints"), learner)


def _read_constraints(part: Part, learner: Any) -> None:
    programs, arms = learner._programs, len(learner.known.visits)
    at = part.codes("at", (None,), arms).tolist()
    extents = part.floats("extents", (2 * len(at),))
    if at != list(programs.constrained) or not np.allclose(extents, programs.extents, 0, 1e-5):
        raise Lacking(
            "These constraints are not those that the saved learner had. Hand back the function "
            "that it was made with."
        )
    dropped = part.codes("dropped_at", (arms,), learner.episodes + 1)
    learner._lifted.update({int(arm): int(dropped[arm]) for arm in np.flatnonzero(dropped)})
