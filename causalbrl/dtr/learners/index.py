"""The index that BayesDTR acts on: a mean, plus more for doubt the more patients it will affect.

The constants were tuned on models of the random families with seeds from 10,000 up. Every figure
that is reported uses lower seeds.
"""

import math
from typing import NamedTuple

from causalbrl.dtr.learners.posterior import COUNT, Posterior, mix_views
from causalbrl.dtr.learners.steps import planning
from causalbrl.dtr.tree import Tree, first_arm, first_child, subtree
from causalbrl.numerics.arrays import Floats
from causalbrl.numerics.jit import inner_kernel
from causalbrl.numerics.seeds import Stream

REPLAN_GROWTH = 1.05
# The stakes after t episodes are STAKES·(1 + t/PACE)^POWER. They outgrow t, so that a treatment
# that was given up too early is tried again before much is lost.
STAKES, PACE, POWER = 300.0, 13_000.0, 1.6
SECOND_OPINION, OPINION_PACE, OPINION_POWER, SCEPTICISM_POWER = 1.5, 3000.0, 1.0, 1.4
ONWARD_DOUBT, ROW_DOUBT = 1.45, 4.0  # an early treatment, once given up, is the hardest to revisit


class Workspace(NamedTuple):
    is_binary: bool
    best_end: int
    prior: Floats  # by node and view
    first_counts: Floats  # the prior's, by first state and then in all
    upper: Floats  # by node: the widened causal bound
    weight: Floats  # by view
    own_weight: Floats  # scratch, by view
    chance: Floats  # by node: the posterior mean
    reach: Floats  # by node: the chance of coming to it, given its treatments
    value: Floats  # by node: the best mean
    hope: Floats  # by node: the best index
    doubt: Floats  # by arm: the posterior's total variance, over that of one draw
    scepticism: Floats  # by arm: the sceptic's weight
    q: Floats
    stream: Stream


@planning.register
def _plan(known: Posterior, tree: Tree, space: Workspace, root: int) -> None:
    time, last = known.episodes[0], len(tree.treatments) - 1
    if time < known.replan_at[root]:
        return
    known.replan_at[root] = (time + 1.0) * REPLAN_GROWTH
    seen = known.arrivals[root] + space.first_counts[root]
    space.reach[root] = seen / (time + space.first_counts[tree.states[0]])
    mix_views(known, tree, space, root)
    stakes = STAKES * (1.0 + time / PACE) ** POWER
    opinion = SECOND_OPINION * (1.0 + time / OPINION_PACE) ** OPINION_POWER
    for stage in range(last, -1, -1):
        first, end = subtree(tree, root, stage)
        for node in range(first, end):
            space.value[node] = space.hope[node] = 0.0
            for treatment in range(tree.treatments[stage]):
                arm = first_arm(tree, stage, node) + treatment
                child, own = first_child(tree, stage, arm), stakes * space.reach[node]
                if stage == last:
                    mean, index = _final(known, space, arm, child + space.best_end, own, opinion)
                else:
                    mean, index = _onward(space, arm, child, tree.states[stage + 1], own)
                space.q[arm] = index + tree.barred[arm]
                space.value[node] = max(space.value[node], mean + tree.barred[arm])
                space.hope[node] = max(space.hope[node], space.q[arm])


@inner_kernel
def _final(
    known: Posterior, space: Workspace, arm: int, sought: int, stakes: float, opinion: float
) -> tuple[float, float]:
    """The mix's moments hide the sceptic's long tail, so the sceptic gives a second opinion."""
    mean, doubt = space.chance[sought], space.doubt[arm]
    stakes /= known.dispersion[arm]
    index = _score_limit(mean, 2.0 * doubt * math.log1p(stakes * doubt))
    doubt = 1.0 / (known.strength[arm * COUNT] + 1.0)
    stakes *= doubt * opinion * space.scepticism[arm] ** SCEPTICISM_POWER
    if stakes > 1.0:
        index = max(index, _score_limit(known.mean[sought * COUNT], 2.0 * doubt * math.log(stakes)))
    return mean, max(min(index, space.upper[sought]), mean)


@inner_kernel
def _score_limit(mean: float, width: float) -> float:
    """Wilson's upper limit, where `width` is z²/n."""
    margin = math.sqrt(width * (mean * (1.0 - mean) + 0.25 * width))
    return (mean + 0.5 * width + margin) / (1.0 + width)


@inner_kernel
def _onward(
    space: Workspace, arm: int, child: int, size: int, stakes: float
) -> tuple[float, float]:
    """Doubt about the row and doubt about what follows it add as variances do."""
    mean = square = onward = 0.0
    for at in range(child, child + size):
        mean += space.chance[at] * space.value[at]
        square += space.chance[at] * space.value[at] ** 2
        onward += (space.chance[at] * (space.hope[at] - space.value[at])) ** 2
    own = space.doubt[arm] * math.log1p(stakes * space.doubt[arm]) * max(square - mean * mean, 0.0)
    return mean, mean + math.sqrt(ONWARD_DOUBT * onward + ROW_DOUBT * own)
