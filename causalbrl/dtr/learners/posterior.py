"""BayesDTR's posterior, as kernels: each row under each view, and the mix of the views."""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.dtr.learners.resemblance import VIEWS
from causalbrl.dtr.learners.steps import learning
from causalbrl.dtr.learners.tallies import Tallies, count_step, new_tallies
from causalbrl.dtr.tree import Tree, first_arm, first_child, subtree
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.jit import inner_kernel, kernel

COUNT = len(VIEWS)  # view 0 is the sceptic's
TRUST = 0.9  # the prior chance that a row follows the shared view, and not the sceptic's
REFIT_GROWTH = 1.1  # a row is brought up to date whenever its count has grown so much


class Posterior(NamedTuple):
    """It starts with its tallies. Arrays by view are flat, with the view varying fastest."""

    episodes: Floats
    visits: Floats
    arrivals: Floats
    squares: Floats
    refit_at: Floats  # by arm: the count at which its row is next brought up to date
    replan_at: Floats  # by first state: the episode at which its plan is
    scatter: Floats  # two numbers: the outcomes' squared deviations, and those of a 0/1 outcome
    own_scatter: Floats  # each arm's part of those
    dispersion: Floats  # by arm: its outcome's variance, as a share of a 0/1 outcome's
    mean: Floats  # by node and view
    strength: Floats  # by arm and view: the total of its counts
    odds: Floats  # by arm and view: the likelihood of its data, over the sceptic's
    log_weight: Floats  # by view, given all rows


def logged_scatter(tree: Tree, logged: Tallies) -> Floats:
    """The starting value of `scatter`: that of the records, worth at most about 40 outcomes."""
    last = len(tree.treatments) - 1
    visits, total = logged.visits[tree.arms(last)], tree.rows(logged.arrivals, last)[:, 1]
    mean = total / np.maximum(visits, 1)
    deviations = max((logged.squares[tree.arms(last)] - total * mean).sum(), 0.0)
    binary = np.maximum(visits - 1, 0) @ (mean * (1 - mean))
    return np.array([deviations, binary]) * 10 / max(binary, 10) + 0.1


def new_posterior(tree: Tree, prior: Floats, scatter: Floats, dispersion: float) -> Posterior:
    arms = tree.arm_start[-1]
    mean, strength = prior.copy(), np.empty((arms, COUNT))
    for stage in range(len(tree.treatments)):
        rows = mean[tree.nodes(stage + 1)].reshape(-1, tree.states[stage + 1], COUNT)
        strength[tree.arms(stage)] = rows.sum(axis=1)
        rows /= rows.sum(axis=1, keepdims=True)
    return Posterior(
        *new_tallies(tree),
        refit_at=np.zeros(arms),
        replan_at=np.zeros(tree.states[0]),
        scatter=scatter,
        own_scatter=np.zeros(2 * arms),
        dispersion=np.full(arms, dispersion),
        mean=mean.ravel(),
        strength=strength.ravel(),
        odds=np.ones(arms * COUNT),
        log_weight=np.array([-np.inf, *(math.log(view.weight) for view in VIEWS[1:])]),
    )


@learning.register
def _learn(known: Posterior, tree: Tree, space: Any, path: Ints, outcome: float) -> None:
    node = path[0]
    for stage in range(len(tree.treatments)):
        arm, node = count_step(known, tree, stage, node, path, outcome)
        if known.visits[arm] >= known.refit_at[arm]:
            known.refit_at[arm] = known.visits[arm] * REFIT_GROWTH
            known.replan_at[path[0]] = 0.0
            _refit(known, tree, space, stage, arm)


@kernel
def bring_up_to_date(known: Posterior, tree: Tree, space: Any) -> None:
    for stage in range(len(tree.treatments)):
        for arm in range(tree.arm_start[stage], tree.arm_start[stage + 1]):
            if known.visits[arm] > 0.0:
                _refit(known, tree, space, stage, arm)
    for root in range(tree.states[0]):
        mix_views(known, tree, space, root)


@inner_kernel
def _refit(known: Posterior, tree: Tree, space: Any, stage: int, arm: int) -> None:
    """One row's posterior under each view, and what its likelihood does to their weights."""
    child, size = first_child(tree, stage, arm), tree.states[stage + 1]
    worth = 1.0
    if stage + 1 == len(tree.treatments) and not space.is_binary:
        worth /= _dispersion(known, arm, child)
    sceptics = 0.0
    for view in range(COUNT):
        before = likelihood = 0.0
        for at in range(child, child + size):
            prior = space.prior[at * COUNT + view]
            before += prior
            known.mean[at * COUNT + view] = after = prior + worth * known.arrivals[at]
            if after > prior:
                likelihood += math.lgamma(after) - math.lgamma(prior)
        own = arm * COUNT + view
        known.strength[own] = total = before + worth * known.visits[arm]
        for at in range(child, child + size):
            known.mean[at * COUNT + view] /= total
        likelihood += math.lgamma(before) - math.lgamma(total)
        sceptics = likelihood if view == 0 else sceptics
        odds = math.exp(min(likelihood - sceptics, 200.0))
        change = (TRUST * odds + 1 - TRUST) / (TRUST * known.odds[own] + 1 - TRUST)
        known.log_weight[view] += math.log(change)
        known.odds[own] = odds


@inner_kernel
def _dispersion(known: Posterior, arm: int, child: int) -> float:
    """An outcome with a tenth of a 0/1 outcome's variance counts as ten of those.

    A row's own estimate is shrunk towards that of all rows.
    """
    visits, total = known.visits[arm], known.arrivals[child + 1]
    mean = (total + 0.05) / (visits + 0.1)
    parts = max(known.squares[arm] - total * total / visits, 0.0), (visits - 1) * mean * (1 - mean)
    for part in range(2):
        known.scatter[part] += parts[part] - known.own_scatter[2 * arm + part]
        known.own_scatter[2 * arm + part] = parts[part]
    pooled = known.scatter[0] / known.scatter[1]
    known.dispersion[arm] = min(max((parts[0] + 2.0 * pooled) / (parts[1] + 2.0), 1e-9), 1.0)
    return known.dispersion[arm]


@inner_kernel
def mix_views(known: Posterior, tree: Tree, space: Any, root: int) -> None:
    """Fill in `chance`, `doubt`, `scepticism` and `reach` for all that can follow a first state."""
    top, total = -math.inf, 0.0
    for view in range(COUNT):
        top = max(top, known.log_weight[view])
    for view in range(COUNT):
        space.weight[view] = math.exp(known.log_weight[view] - top)
        total += space.weight[view]
    for view in range(COUNT):
        space.weight[view] /= total
    for stage in range(len(tree.treatments)):
        first, end = subtree(tree, root, stage)
        for node in range(first, end):
            for treatment in range(tree.treatments[stage]):
                arm = first_arm(tree, stage, node) + treatment
                child = first_child(tree, stage, arm)
                _mix_row(known, space, arm, child, tree.states[stage + 1], space.reach[node])


@inner_kernel
def _mix_row(known: Posterior, space: Any, arm: int, child: int, size: int, reach: float) -> None:
    weight = space.own_weight
    weight[0] = 1.0
    for view in range(1, COUNT):
        believed = TRUST * known.odds[arm * COUNT + view]
        weight[view] = space.weight[view] * believed / (believed + 1.0 - TRUST)
        weight[0] -= weight[view]
    space.scepticism[arm] = weight[0] = max(weight[0], 0.0)
    variance = spread = 0.0
    for at in range(child, child + size):
        mean = 0.0
        for view in range(COUNT):
            mean += weight[view] * known.mean[at * COUNT + view]
        for view in range(COUNT):
            own = known.mean[at * COUNT + view]
            within = own * (1.0 - own) / (known.strength[arm * COUNT + view] + 1.0)
            variance += weight[view] * (within + (own - mean) ** 2)
        spread += mean * (1.0 - mean)
        space.chance[at], space.reach[at] = mean, reach * mean
    space.doubt[arm] = variance / spread if spread > 1e-300 else 0.0
