"""What a prior shares with all its posteriors: the compiled tables, and how to look steps up."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import DataError, suggestion
from causalbrl.mdp.laws import Laws, View, compile_laws, list_view
from causalbrl.mdp.layout import Layout
from causalbrl.mdp.observations import UNSEEN, Observations, Sightings, match
from causalbrl.mdp.space import Space
from causalbrl.numerics.arrays import Ints, group_rows
from causalbrl.numerics.blocks import KNOWN, NOT_DRAWN, Blocks, Paths, Traced

Seen = tuple[str, ...]  # the sites of a step whose draws are observed


@dataclass(frozen=True, eq=False)
class Structure:
    """A view is added for each set of sites that gets observed, and no slot's number changes."""

    traced: Traced
    views: Mapping[Seen, View]
    looked_up: dict[Any, Any] = field(default_factory=dict)  # spares `observe` the search

    @classmethod
    def compiled(cls, space: Space, traced: Traced) -> "Structure":
        traced = traced._replace(paths=_with_endings(space, traced.paths))
        return cls(traced, {(): list_view(space, traced, ())})

    @property
    def blocks(self) -> Blocks:
        return self.traced.blocks

    @property
    def view(self) -> View:
        """The one in which agents plan."""
        return self.views[()]

    @property
    def layout(self) -> Layout:
        return self.view.layout

    @cached_property
    def laws(self) -> Laws:
        return compile_laws(self.blocks, list(self.views.values()))

    def seeing(self, sites: Seen) -> "Structure":
        """This structure, with a view in which these sites are observed."""
        if sites in self.views:
            return self
        known = self.traced.step_sites
        for site in (site for site in sites if site not in known):
            raise DataError(f"The step draws at no site named {site!r}. {suggestion(site, known)}")
        view = list_view(self.layout.space, self.traced, sites)
        return replace(self, views={**self.views, sites: view}, looked_up={})

    def slots(self, sites: Seen, transition: Ints) -> Ints:
        """The slots of a view's transitions, as the laws number them."""
        earlier = list(self.views.values())[: list(self.views).index(sites)]
        return self.views[sites].slots(transition) + sum(int(v.slot_start[-1]) for v in earlier)

    def locate(self, seen: Observations) -> tuple["Structure", Sightings]:
        structure, transition = self, match(self.layout, seen)
        slot, names = self.view.slots(transition), sorted(seen.drawn, key=str)
        if names:
            is_seen = np.column_stack([seen.drawn[name] != UNSEEN for name in names])
            pattern, first = group_rows([is_seen], len(slot))
            for number, example in enumerate(first):
                sites = tuple(names[at] for at in np.flatnonzero(is_seen[example]))
                structure, rows = structure.seeing(sites), np.flatnonzero(pattern == number)
                found = match(structure.views[sites].layout, seen.take(rows))
                slot[rows] = structure.slots(sites, found)
        ends = self.layout.ends[transition] | (seen.ends == 1)
        return structure, Sightings(seen.pair, transition, slot, np.zeros(len(slot)), ends)


def _with_endings(space: Space, paths: Paths) -> Paths:
    """End the paths into terminal states, and give those states paths that end at once."""
    pair = space.final_pairs
    count = len(pair)
    final = Paths(
        pair,
        pair // len(space.actions),
        np.zeros(count),
        np.ones(count, bool),
        np.full((count, paths.drawn.shape[1]), NOT_DRAWN, paths.drawn.dtype),
        np.ones(count),
        np.full((count, paths.entries.shape[1]), KNOWN),
    )
    paths = paths._replace(ends=paths.ends | space.terminal[paths.next_state])
    return Paths._make(map(np.concatenate, zip(paths, final, strict=True))) if count else paths
