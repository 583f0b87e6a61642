"""Tree search over histories, with one model drawn at the root of each simulation."""

import math
from typing import Any, NamedTuple

import numpy as np

from causalbrl.errors import LimitError
from causalbrl.mdp.belief import Belief, draw_tangle, share_out, slot_chance
from causalbrl.mdp.clusters import Clusters, gibbs_round
from causalbrl.mdp.iteration import Backup
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.optimism import Optimism, Outlook, absorb_into_outlook
from causalbrl.mdp.planning import AGE, Planner, absorb, appraise, greedy_row
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics.arrays import Array, Floats, Indices, Ints, indices
from causalbrl.numerics.jit import generic_kernel, inner_kernel, signed
from causalbrl.numerics.sampling import best_at_random, uniform
from causalbrl.numerics.seeds import Stream

NONE = 0  # the root is nobody's child
MOST_ARMS = 50_000_000
ARM = np.dtype([("visits", float), ("mean", float), ("child", np.int64)])
NODE = np.dtype([("visits", float), ("transition", np.int64), ("sibling", np.int64)])
STEP = np.dtype([("node", np.int64), ("action", np.int64), ("reward", float)])


class Tree(NamedTuple):
    nodes: Array
    arms: Array  # (nodes, actions)
    path: Array  # of STEP: the simulation's way through the tree
    row_of: Indices  # by pair
    policy: Ints  # by state: the backup's greedy action
    values: Floats  # by entry: the simulation's model, drawn as it is needed
    drawn: Ints  # by tangle: the simulation that last drew it
    exploration: float
    rollout: int  # the steps beyond the tree, before the backup's value stands for the rest


class Search(NamedTuple):
    """An `Outlook` that values the leaves, and the tree."""

    backup: Backup
    optimism: Optimism
    pace: Floats
    chance_start: Indices
    laws: Laws
    belief: Any
    tree: Tree

    def fixed(self) -> tuple[Any, ...]:
        return self.chance_start, self.laws, self.tree.row_of


def build_search(
    prior: MDPPrior,
    outlook: Outlook,
    simulations: int,
    depth: int,
    exploration: float,
    rollout: int,
) -> Search:
    if max(simulations * prior.num_actions, depth) > MOST_ARMS:
        raise LimitError(
            f"The tree would pass the limit of {MOST_ARMS:,} actions or steps. Ask for fewer "
            "simulations, or a smaller discount."
        )
    tree = Tree(
        np.zeros(simulations + 1, NODE),
        np.zeros((simulations + 1, prior.num_actions), ARM),
        np.zeros(depth, STEP),
        indices(np.maximum(prior.available.ravel().cumsum() - 1, 0)),
        np.zeros(prior.num_states, np.int64),
        prior.blocks.normalised(outlook.belief.counts),
        np.zeros(len(prior.blocks.size), np.int64),
        exploration,
        rollout,
    )
    return Search(*outlook, tree)


@absorb.register
def _absorb(
    model: Search, planner: Planner, pair: int, where: int, slot: int, reward: float, ends: bool
) -> None:
    absorb_into_outlook(model, planner, where, slot, ends)


@appraise.register
def _appraise(model: Search, planner: Planner, state: int) -> None:
    tree, stream = model.tree, planner.stream
    for other in range(len(tree.policy) if tree.rollout else 1):  # the first one replans
        greedy_row(model.backup, planner, other)
        tree.policy[other] = best_at_random(stream, planner.q_row, 0, len(planner.q_row))
    for tangle in range(len(tree.drawn)):
        tree.drawn[tangle] = 0
    depth = planner.horizon - planner.clock[AGE] if planner.horizon else len(tree.path)
    _clear(tree, 0, 0, NONE)
    used = 1
    for simulation in range(1, len(tree.nodes)):
        _draw_root(model.belief, model.laws, tree, stream)
        used = _simulate(model, planner, state, depth, simulation, used)
    for action in range(len(planner.q_row)):
        arm = tree.arms[0, action]
        planner.q_row[action] = arm.mean if arm.visits > 0.0 else -math.inf


@inner_kernel
def _clear(tree: Tree, node: int, transition: int, sibling: int) -> None:
    own = tree.nodes[node]
    own.visits, own.transition, own.sibling = 0.0, transition, sibling
    for action in range(tree.arms.shape[1]):
        arm = tree.arms[node, action]
        arm.visits, arm.mean, arm.child = 0.0, 0.0, NONE


@inner_kernel
def _simulate(
    model: Search, planner: Planner, state: int, depth: int, simulation: int, used: int
) -> int:
    """Go down the tree, add a node, roll out, and back the return up. Returns the nodes in use."""
    tree, backup, stream = model.tree, model.backup, planner.stream
    node, length, in_tree, later, weight = 0, 0, True, 0.0, 1.0
    for taken in range(depth + 1):
        if taken == depth or (not in_tree and taken - length == tree.rollout):
            later += weight * planner.values[depth - taken if planner.horizon else 0, state]
            break
        if in_tree:
            action = _upper_confidence(tree, backup, stream, node, state)
        else:
            action = tree.policy[state]
        transition = _move(model, stream, state * tree.arms.shape[1] + action, simulation)
        if in_tree:
            step, arm = tree.path[length], tree.arms[node, action]
            step.node, step.action, step.reward = node, action, backup.reward[transition]
            length, node = length + 1, arm.child
            while node != NONE and tree.nodes[node].transition != transition:
                node = tree.nodes[node].sibling
            if node == NONE:
                _clear(tree, used, transition, arm.child)
                arm.child, used, in_tree = used, used + 1, False
        else:
            later, weight = later + weight * backup.reward[transition], weight * backup.discount
        state = signed(backup.target[transition])
        if state == len(tree.policy):
            break
    for at in range(length - 1, -1, -1):
        step = tree.path[at]
        arm, later = tree.arms[step.node, step.action], step.reward + backup.discount * later
        tree.nodes[step.node].visits += 1.0
        arm.visits += 1.0
        arm.mean += (later - arm.mean) / arm.visits
    return used


@inner_kernel
def _upper_confidence(tree: Tree, backup: Backup, stream: Stream, node: int, state: int) -> int:
    """UCB1, after each action has been tried once, in random order."""
    chosen, best, untried = 0, -math.inf, 0
    spread = math.log(max(tree.nodes[node].visits, 1.0))
    for row in range(backup.state_start[state], backup.state_start[state + 1]):
        action = signed(backup.rows[row].action)
        arm = tree.arms[node, action]
        if arm.visits == 0.0:
            untried += 1
            chosen = action if uniform(stream) * untried < 1.0 else chosen
        elif untried == 0:
            index = arm.mean + tree.exploration * math.sqrt(spread / arm.visits)
            if index > best:
                chosen, best = action, index
    return chosen


@inner_kernel
def _move(model: Search, stream: Stream, pair: int, simulation: int) -> int:
    """A transition of this simulation's model."""
    laws, row = model.laws, model.backup.rows[model.tree.row_of[pair]]
    for at in range(laws.law_block_start[row.law], laws.law_block_start[row.law + 1]):
        tangle = laws.tangle_of[laws.law_block[at]]
        if model.tree.drawn[tangle] != simulation:
            model.tree.drawn[tangle] = simulation
            _draw_part(model.belief, laws, model.tree, stream, tangle)
    left, first, taken = uniform(stream), signed(laws.slot_start[row.law]), 0
    for position in range(signed(row.last) - signed(row.first)):
        chance = slot_chance(laws, model.tree.values, first + position)
        taken = position if chance > 0.0 else taken
        left -= chance
        if left < 0.0:
            break
    return signed(row.first) + taken


@generic_kernel
def _draw_root(belief: Belief, laws: Laws, tree: Tree, stream: Stream) -> None:
    """Tangles are independent, so each can wait until the simulation needs it."""


@generic_kernel
def _draw_part(belief: Belief, laws: Laws, tree: Tree, stream: Stream, tangle: int) -> None:
    """Where outcomes are hidden, this is one more round of a chain that runs across simulations."""
    counts = belief.counts
    if belief.hidden[tangle] > 0.0:
        counts = belief.scratch
        share_out(laws, belief, tangle, tree.values, counts, stream)
    draw_tangle(laws, tangle, counts, stream, tree.values)


@_draw_root.register
def _draw_clusters(belief: Clusters, laws: Laws, tree: Tree, stream: Stream) -> None:
    gibbs_round(belief, laws, stream, True)
    for entry, value in enumerate(belief.values):
        tree.values[entry] = value


@_draw_part.register
def _keep_clusters(belief: Clusters, laws: Laws, tree: Tree, stream: Stream, tangle: int) -> None:
    """Clusters tie all the tangles together, so they were drawn at the root."""
