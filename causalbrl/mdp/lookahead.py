"""Exact Bayesian values over a short horizon: equation 2 of the BOLT paper, by recursion on counts.

Where outcomes are aliased the posterior is a mixture of Dirichlets, and every part of it is kept.
"""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

import numpy as np

from causalbrl.errors import LimitError, ModelError
from causalbrl.mdp.cluster_prior import ClusterPrior
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics.arrays import Floats

MOST_WORK = 2_000_000
Seen = tuple[int, ...]  # slots, sorted: the order of observations does not matter
Mixture = dict[tuple[int, ...], float]  # from the entries that were drawn, sorted, to a weight


class Lookahead:
    def __init__(self, prior: MDPPrior, reward: Floats, discount: float) -> None:
        if isinstance(prior, ClusterPrior):
            raise ModelError("Exact planning does not take a cluster prior. Use cb.BAMCP.")
        self.prior, self.laws, self.reward, self.discount = prior, prior.laws, reward, discount
        self.target, self.slot = prior.layout_with_endings.target, prior.slot_of_transition
        self.counts = prior.new_belief().certain
        self.totals = prior.blocks.totals(self.counts)
        self.work = 0
        self._paths: dict[int, list[tuple[float, list[Any]]]] = {}
        self._rows: dict[int, list[tuple[int, int, float]]] = {}
        start: Mixture = {(): 1.0}
        for slot in np.flatnonzero(prior.evidence * (np.diff(self.laws.path_start) > 1)).tolist():
            for _ in range(int(prior.evidence[slot])):
                start = self._conditioned(start, slot)[1]
        self._mixtures: dict[Seen, Mixture] = {(): start}
        self._steps: dict[tuple[Seen, int], tuple[float, Seen]] = {}

    def q_row(self, state: int, horizon: int, policy: Floats | None = None) -> Floats:
        """Q for the best policy from the next step on, or for one with these chances (S, A)."""
        allowed = self.prior.space.available if policy is None else policy > 0
        layers: list[dict[tuple[int, Seen], Any]] = [{(state, ()): None}]
        for left in reversed(range(horizon)):
            following: dict[tuple[int, Seen], Any] = {}
            for node in layers[-1]:
                layers[-1][node] = arms = self._arms(*node, allowed)
                for _, _, _, child in arms if left else ():
                    if child[0] < self.prior.num_states:
                        following[child] = None
            layers.append(following)
        later: dict[tuple[int, Seen], float] = {}
        for layer in reversed(layers[:-1]):
            values = {}
            for node, arms in layer.items():
                q: dict[int, float] = defaultdict(float)
                for action, chance, reward, child in arms:
                    q[action] += chance * (reward + self.discount * later.get(child, 0.0))
                values[node] = (
                    max(q.values()) if policy is None else sum(policy[node[0], a] * q[a] for a in q)
                )
            later = values
        return np.array([q.get(action, -np.inf) for action in range(self.prior.num_actions)])

    def _arms(self, state: int, seen: Seen, allowed: Any) -> list[tuple[int, float, float, Any]]:
        """Each action's transitions, with the chance, reward and node of each."""
        arms = []
        for action in np.flatnonzero(allowed[state]).tolist():
            for slot, target, reward in self._row(state * self.prior.num_actions + action):
                chance, after = self._step(seen, slot)
                arms.append((action, chance, reward, (target, after)))
        self._spend(len(arms))
        return arms

    def _row(self, pair: int) -> list[tuple[int, int, float]]:
        if pair not in self._rows:
            own = slice(*self.prior.layout.row_start[pair : pair + 2])
            columns = (column[own].tolist() for column in (self.slot, self.target, self.reward))
            self._rows[pair] = list(zip(*columns, strict=True))
        return self._rows[pair]

    def _step(self, seen: Seen, slot: int) -> tuple[float, Seen]:
        if (seen, slot) not in self._steps:
            chance, mixture = self._conditioned(self._mixtures[seen], slot)
            teaches = any(entries for _, entries in self._paths[slot])
            after = tuple(sorted((*seen, slot))) if teaches else seen
            self._mixtures.setdefault(after, mixture)
            self._steps[seen, slot] = chance, after
        return self._steps[seen, slot]

    def _conditioned(self, mixture: Mixture, slot: int) -> tuple[float, Mixture]:
        """The chance of a slot, and the posterior after it."""
        if slot not in self._paths:
            self._paths[slot] = list(map(self._path, range(*self.laws.path_start[slot : slot + 2])))
        after: Mixture = defaultdict(float)
        for drawn, weight in mixture.items():
            self._spend(len(self._paths[slot]) * (2 + len(drawn) // 16))
            for factor, draws in self._paths[slot]:
                chance, own = weight * factor, drawn
                for entry, count, first, last, total in draws:
                    among = bisect_left(own, last) - bisect_left(own, first)
                    chance *= (count + own.count(entry)) / (total + among)
                    own = tuple(sorted((*own, entry)))
                after[own] += chance
        total = sum(after.values())
        return total, {drawn: weight / total for drawn, weight in after.items()}

    def _path(self, path: int) -> tuple[float, list[Any]]:
        """Its factor, and for each draw the entry, its count, and its block's entries and total."""
        laws = self.laws
        entry = laws.entry[slice(*laws.draw_start[path : path + 2])]
        block = laws.block_of[entry]
        ends = laws.entry_start[block], laws.entry_start[block + 1]
        columns = entry, self.counts[entry], *ends, self.totals[block]
        return float(laws.factor[path]), list(zip(*(own.tolist() for own in columns), strict=True))

    def _spend(self, work: int) -> None:
        self.work += work
        if self.work > MOST_WORK:
            raise LimitError(
                f"Exact planning passes its limit of {MOST_WORK:,} branches. Use a shorter "
                "horizon or fewer ambiguous observations, or cb.BAMCP."
            )
