"""A prior's structure and what it has counted, in the terms that agents work in."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from causalbrl.errors import DataError
from causalbrl.mdp.belief import Belief, record_all
from causalbrl.mdp.laws import Laws
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.observations import UNSEEN, Observations, Sightings
from causalbrl.mdp.space import OnSpace
from causalbrl.mdp.structure import Structure
from causalbrl.numerics.arrays import Array, Floats, Ints, sums
from causalbrl.numerics.blocks import Blocks


class Evidence(OnSpace):
    def __init__(self, structure: Structure) -> None:
        self.space, self.structure = structure.layout.space, structure
        self.evidence = np.zeros(structure.laws.slot_start[-1])  # how often each slot was seen
        self.endings = np.full(len(self.layout.ends), UNSEEN, np.int8)  # as seen, by transition

    @property
    def layout(self) -> Layout:
        return self.structure.layout

    @property
    def layout_with_endings(self) -> Layout:
        return replace(self.layout, ends=self.layout.ends | (self.endings == 1))

    @property
    def blocks(self) -> Blocks:
        return self.structure.blocks

    @property
    def laws(self) -> Laws:
        return self.structure.laws

    @property
    def slot_of_transition(self) -> Ints:
        return self.structure.view.slots(np.arange(len(self.layout.ends)))

    @property
    def num_observations(self) -> float:
        return float(self.evidence.sum())

    def extent(self) -> tuple[int, float]:
        """How many blocks the steps draw from, and their outcomes' first mean concentration."""
        used = np.diff(self.laws.block_law_start) > 0
        entries = self.blocks.concentration[used[self.blocks.of_entry]]
        return int(used.sum()), float(entries.mean()) if len(entries) else 1.0

    def locate(self, seen: Observations, endings: Array) -> tuple[Structure, Sightings, Array]:
        """Look up observations, and check that no transition has both ended and gone on."""
        structure, sightings = self.structure.locate(seen)
        told = np.flatnonzero(seen.ends != UNSEEN)
        where, after = sightings.where[told], endings.copy() if len(told) else endings
        after[where] = np.where(endings[where] == UNSEEN, seen.ends[told], endings[where])
        for at in told[after[where] != seen.ends[told]][:1]:
            raise self.wavering(seen.pair[at], seen.next_state[at], seen.where(at))
        return structure, sightings, after

    def wavering(self, pair: int, next_state: int, remark: str = "") -> DataError:
        return DataError(
            f"The transition ({self.space.describe(pair, next_state)}){remark} ends the episode "
            "at some times and not at others. A time limit is truncated, not terminated. If it is "
            "down to chance, return cb.Transition(next_state, terminated=...) from the step."
        )

    def counted(self, seen: Observations, times: Array) -> Self:
        structure, sightings, endings = self.locate(seen, self.endings)
        evidence = sums(sightings.slot, times, int(structure.laws.slot_start[-1]))
        evidence[: len(self.evidence)] += self.evidence
        return self.replaced(structure=structure, evidence=evidence, endings=endings)

    def replaced(self, **parts: Any) -> Self:
        """A copy with these attributes changed, and nothing cached."""
        other, kind = copy.copy(self), type(self)
        for name in vars(self):
            if isinstance(getattr(kind, name, None), cached_property):
                delattr(other, name)
        vars(other).update(parts)
        return other

    def new_belief(self) -> Any:
        """A copy of the counts, for an agent to change."""
        return copy.deepcopy(self._belief)

    def belief_from(self, concentration: Floats) -> Belief:
        belief = Belief(
            evidence=np.zeros_like(self.evidence),
            certain=concentration.copy(),
            counts=concentration.copy(),
            total=self.blocks.totals(concentration),
            hidden=np.zeros(len(self.laws.tangle_block_start) - 1),
            scratch=np.zeros_like(concentration),
        )
        if self.evidence.any():
            record_all(self.laws, belief, self.evidence)
        return belief

    @cached_property
    def _belief(self) -> Any:
        return self.belief_from(self.blocks.concentration)
