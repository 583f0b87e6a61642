"""Numbers that depend on the order in which things happened, down to their rounding.

They make a loaded agent or learner go on bit for bit, and are all that the format holds of the
internals. What was learned is stored apart from them, so a release that changes what they mean
raises `REVISION`: older ones are then passed over, and worked out afresh.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.dtr.learners.base import Learner
from causalbrl.dtr.learners.posterior import Posterior
from causalbrl.mdp.agents.base import Agent
from causalbrl.mdp.clusters import UNSEATED, Clusters
from causalbrl.mdp.flat import FlatModel
from causalbrl.mdp.optimism import ETA, SEEN
from causalbrl.mdp.patience import Patient
from causalbrl.mdp.planning import STALE
from causalbrl.mdp.samples import NEVER, Samples
from causalbrl.mdp.search import Search
from causalbrl.numerics.arrays import Array
from causalbrl.saving.archive import Document
from causalbrl.saving.parts import LARGEST, Part

REVISION = 1
SURE = 1 + 1e-4  # the most that a chance can be, as programs compute in float32


class Held(NamedTuple):
    """A view of a live array, and the range of its numbers."""

    array: Array
    low: float = 0.0
    high: float = LARGEST


def write_working(held: dict[str, Held]) -> Document:
    return {"revision": REVISION, **{name: own.array for name, own in held.items()}}


def read_working(owner: Part, held: dict[str, Held]) -> bool:
    """Fill the arrays, if the file has them in this revision."""
    if not owner.has("working") or (part := owner.part("working")).whole("revision") != REVISION:
        return False
    for name, (array, low, high) in held.items():
        if array.dtype.kind == "f":
            array[...] = part.floats(name, array.shape, low, high)
        else:
            array[...] = part.codes(name, array.shape, int(high) + 1, int(low))
    return True


def agents_working(agent: Agent) -> dict[str, Held]:
    model, states = agent.knowledge.model, agent.prior.num_states
    backup, held = model.backup, {"is_stale": Held(agent.planner.clock[STALE:][:1], 0, 1)}
    if isinstance(model, Samples):
        held["steps_to_next_draw"] = Held(model.steps_left, -NEVER, NEVER)
    else:
        held |= {"eta": Held(model.pace[ETA:][:1]), "eta_schedule": Held(model.pace[SEEN:], -1)}
    if isinstance(model, FlatModel):
        return held | {
            "scale": Held(backup.rows["scale"]),
            "lift": Held(backup.rows["lift"], 0, SURE),
            "bonus": Held(backup.rows["bonus"], 0, math.inf),
            "squares": Held(backup.rows["squares"]),
            "best_states": Held(backup.ranking, 0, states - 1),
            "mean_value": Held(backup.mean_value, -LARGEST),
        }
    held |= {
        "chance": Held(backup.chance, 0, SURE),
        "lift": Held(backup.lift, 0, SURE),
        "bonus": Held(backup.bonus, 0, math.inf),
        "certain_counts": Held(model.belief.certain, 5e-324),
        "expected_counts": Held(model.belief.counts, 5e-324),
        "totals": Held(model.belief.total, 5e-324),
    }
    if isinstance(belief := model.belief, Clusters):
        held["cluster"] = Held(belief.cluster, UNSEATED, len(belief.cluster) - 1)
        held["cluster_draw"] = Held(belief.values, 0, SURE)
    if isinstance(model, Search):
        held["search_draw"] = Held(model.tree.values, 0, SURE)
    if isinstance(model, Patient):
        swept = zip(("swept_chance", "swept_lift", "swept_bonus"), model.swept, strict=True)
        held |= {name: Held(array) for name, array in swept}
        held["last_sweep"] = Held(model.notes, 0, math.inf)
    return held


def read_agents_working(part: Part, agent: Agent) -> None:
    """Planning ends only if no row's chances add up to more than 1, now or after more counts."""
    model: Any = agent.knowledge.model
    backup, rows = model.backup, model.backup.rows
    certain = None if isinstance(model, FlatModel) else model.belief.certain.copy()
    if not read_working(part, agents_working(agent)):
        return
    if certain is None:
        weights = rows["prior"] + rows["seen"]
        fits = rows["scale"] <= (SURE - rows["lift"]) / np.where(weights > 0, weights, 1.0)
        return part.check(fits, "working.scale", "give chances that sum to 1")
    belief, running = model.belief, np.append(0.0, backup.chance.cumsum())
    total = running[rows["chances"] + (rows["last"] - rows["first"])] - running[rows["chances"]]
    part.check(total + backup.lift[rows["law"]] <= SURE, "working.chance", "sum to 1")
    part.check(_agree(belief.certain, certain), "working.certain_counts", "fit the posterior")
    totals = agent.knowledge.prior.blocks.totals(belief.counts)
    part.check(_agree(belief.total, totals), "working.totals", "fit the counts")


def _agree(one: Array, other: Array) -> bool:
    return np.allclose(one, other, rtol=1e-6, atol=0)


def learners_working(learner: Learner, planned: Array) -> dict[str, Held]:
    known = learner.known
    held = {
        "planned_for": Held(planned, -1, learner.tree.states[0] - 1),
        "plan": Held(learner.space.q, -math.inf),
    }
    if not isinstance(known, Posterior):
        return held
    return held | {
        "refit_at": Held(known.refit_at),
        "replan_at": Held(known.replan_at),
        "scatter": Held(known.scatter, 5e-324),
        "own_scatter": Held(known.own_scatter),
        "dispersion": Held(known.dispersion, 5e-324, 1),
        "view_mean": Held(known.mean, 0, SURE),
        "view_strength": Held(known.strength),
        "view_odds": Held(known.odds),
        "view_log_weight": Held(known.log_weight, -math.inf),
    }
