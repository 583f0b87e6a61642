"""Conjugate priors over MDPs, and their posteriors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import DataError, LimitError, ModelError, suggestion
from causalbrl.mdp.belief import Belief, fill_slot_chances, record_all, sample_entries
from causalbrl.mdp.laws import Laws, compile_laws
from causalbrl.mdp.layout import Layout, numbers
from causalbrl.mdp.model import MDP, rounding_allowance
from causalbrl.mdp.optimism import Optimism, build_outlook
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Floats, Ints
from causalbrl.numerics.blocks import Blocks, Site
from causalbrl.numerics.seeds import streams
from causalbrl.records.levels import Label, Levels

MOST_PAIRS = 5_000_000


@dataclass(frozen=True, eq=False, repr=False)
class MDPPrior:
    """A distribution over transition probabilities. It never changes; `update` makes a new one.

    >>> from causalbrl.models import chain
    >>> prior = cb.MDPPrior.from_pyro(chain.tied, num_states=5, num_actions=2)
    >>> posterior = prior.update([0, 1, 2], [0, 0, 0], [1, 2, 0])  # the third step slipped
    >>> posterior["slip"].concentration1, posterior["slip"].concentration0
    (tensor(2.), tensor(3.))
    """

    layout: Layout
    blocks: Blocks
    laws: Laws
    evidence: Floats  # how often each slot of the laws was observed

    @classmethod
    def from_pyro(
        cls,
        model: Callable[[], Callable[..., Any]],
        num_states: int | None = None,
        num_actions: int | None = None,
        *,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
    ) -> "MDPPrior":
        """Derive the prior from a program that samples its unknowns and returns a step function.

        With `num_states` and `num_actions`, the step receives integer tensors. With `states` or
        `actions`, it receives those labels.
        """
        state_levels = _levels("state", num_states, states)
        action_levels = _levels("action", num_actions, actions)
        if len(state_levels) * len(action_levels) > MOST_PAIRS:
            raise LimitError(
                f"{len(state_levels):,} states and {len(action_levels):,} actions pass the limit "
                f"of {MOST_PAIRS:,} pairs."
            )
        from causalbrl.tracing.steps import trace_prior

        blocks, paths = trace_prior(model, state_levels.labels, action_levels.labels)
        layout, laws = compile_laws(blocks, paths, state_levels, action_levels)
        return cls(layout, blocks, laws, np.zeros(laws.slot_start[-1]))

    @property
    def num_states(self) -> int:
        return len(self.layout.states)

    @property
    def num_actions(self) -> int:
        return len(self.layout.actions)

    @property
    def states(self) -> Sequence[Label]:
        return self.layout.states.labels

    @property
    def actions(self) -> Sequence[Label]:
        return self.layout.actions.labels

    @property
    def sites(self) -> tuple[str, ...]:
        """The names of the unknowns."""
        return tuple(self.blocks.sites)

    @property
    def exact(self) -> bool:
        """False once some observation could have come from more than one outcome."""
        return not self._belief.hidden.any()

    def update(self, states: Any, actions: Any, next_states: Any) -> "MDPPrior":
        """The posterior after these transitions, given as three sequences of equal length."""
        try:
            lengths = [len(states), len(actions), len(next_states)]
        except TypeError:
            raise DataError("update takes sequences: write update([s], [a], [s_next]).") from None
        if len(set(lengths)) > 1:
            raise DataError(
                "update needs as many states, actions and next states, "
                "but got {}, {} and {}.".format(*lengths)
            )
        layout = self.layout
        pair = layout.states.codes(states) * self.num_actions + layout.actions.codes(actions)
        next_state = layout.states.codes(next_states)
        transition = layout.find(pair, next_state)
        for at in np.flatnonzero(transition < 0)[:1]:
            raise layout.ruled_out(pair[at], next_state[at], f", at position {at}")
        seen = np.bincount(self.slot_of_transition[transition], minlength=len(self.evidence))
        return replace(self, evidence=self.evidence + seen)

    def __getitem__(self, site: str) -> Any:
        """A site's posterior: a `pyro.distributions.Beta` or `Dirichlet` in the site's shape."""
        found, belief = self._site(site), self._belief
        if (belief.counts != belief.certain)[found.entries].any():
            raise ModelError(
                f"The posterior of {site!r} is a mixture of Dirichlets, because some observed "
                f"transitions could have come from several outcomes. Use .mean({site!r}) for its "
                "mean and .sample() for draws."
            )
        from causalbrl.tracing.unknowns import as_distribution

        return as_distribution(found, belief.counts)

    def mean(self, site: str) -> Floats:
        """A site's posterior mean, as an array in the site's shape."""
        return self._site(site).value_of(self.blocks.normalised(self._belief.counts))

    def sample(self, seed: int | None = None) -> dict[str, Floats]:
        """One draw of every site, in the form that `to_mdp` takes."""
        values = np.empty(len(self.blocks.concentration))
        belief = self._belief._replace(scratch=np.empty_like(values))
        sample_entries(self.laws, belief, streams(seed), values)
        return {name: site.value_of(values) for name, site in self.blocks.sites.items()}

    def mean_transitions(self, sparse: bool = False) -> Any:
        """The expected transition probabilities: an array (S, A, S), or sparse (S·A, S)."""
        outlook = build_outlook(self.layout, self.laws, self._belief, Optimism(), np.empty(0), 0.0)
        return self.layout.table(outlook.backup.chance[self.slot_of_transition], sparse)

    def to_mdp(self, rewards: Any, values: Mapping[str, Any], start: Label = None) -> MDP:
        """The MDP in which each site has the given value, such as {"slip": 0.2}."""
        if not isinstance(values, Mapping):
            raise ModelError(f"Give a dict with a value for each of the sites {self.sites}.")
        entries = np.empty(len(self.blocks.concentration))
        for name, value in values.items():
            entries[self._site(name).entries] = _site_entries(self._site(name), value).ravel()
        if absent := [name for name in self.sites if name not in values]:
            raise ModelError(f"to_mdp needs a value for every site, and {absent[0]!r} has none.")
        chance = np.empty(len(self.evidence))
        fill_slot_chances(self.laws, self.blocks.normalised(entries), chance)
        return MDP.from_layout(self.layout, chance[self.slot_of_transition], rewards, start)

    def sample_mdp(self, rewards: Any, seed: int | None = None, start: Label = None) -> MDP:
        """An MDP drawn from this distribution."""
        return self.to_mdp(rewards, self.sample(seed), start)

    @property
    def slot_of_transition(self) -> Ints:
        pair = self.layout.pair
        position = np.arange(len(pair)) - self.layout.row_start[pair]
        return self.laws.slot_start[self.laws.of_pair[pair]] + position

    def new_belief(self) -> Belief:
        """A copy of the counts, for an agent to change."""
        return Belief(*(array.copy() for array in self._belief))

    @cached_property
    def _belief(self) -> Belief:
        prior = self.blocks.concentration
        belief = Belief(
            evidence=np.zeros_like(self.evidence),
            certain=prior.copy(),
            counts=prior.copy(),
            total=self.blocks.totals(prior),
            hidden=np.zeros(len(self.laws.tangle_block_start) - 1),
            scratch=np.zeros_like(prior),
        )
        record_all(self.laws, belief, self.evidence, np.empty(0, np.uint64))
        return belief

    def _site(self, name: str) -> Site:
        if name not in self.blocks.sites:
            raise ModelError(f"The prior has no site {name!r}. {suggestion(name, self.sites)}")
        return self.blocks.sites[name]

    def __repr__(self) -> str:
        sites = [
            f"{name}: {'Beta' if site.is_beta else 'Dirichlet'}{list(site.value_shape) or ''}"
            for name, site in self.blocks.sites.items()
        ]
        shown = ", ".join(sites[:4]) + ", ..." * (len(sites) > 4)
        return (
            f"MDPPrior({self.num_states:,} states, {self.num_actions} actions; "
            f"{shown or 'nothing unknown'}; {self.evidence.sum():,.0f} observations"
            f"{'' if self.exact else ', some ambiguous'})"
        )


def _levels(kind: str, count: int | None, labels: Sequence[Label] | None) -> Levels:
    if (count is None) == (labels is None):
        raise ModelError(f"Give either num_{kind}s or {kind}s=[...], and not both.")
    if labels is None:
        return Levels(f"the {kind}", range(arguments.whole(f"num_{kind}s", count)))
    return Levels(f"the {kind}", tuple(labels) if isinstance(labels, range) else labels)


def _site_entries(site: Site, value: Any) -> Floats:
    """Check a site's value, and lay it out as whole blocks."""
    given = numbers(value, f"value of {site.name!r}")
    try:
        array = np.broadcast_to(given, site.value_shape)
    except ValueError:
        raise ModelError(
            f"Site {site.name!r} has shape {site.value_shape}, but its value has {given.shape}."
        ) from None
    if not ((array >= 0) & (array <= 1)).all():
        raise ModelError(f"The value of {site.name!r} must lie in [0, 1].")
    if site.is_beta:
        return np.stack([1 - array, array], axis=-1)
    total = array.sum(axis=-1).ravel()
    for wrong in total[np.abs(total - 1) > rounding_allowance(site.shape[-1])][:1]:
        raise ModelError(f"Each row of {site.name!r} must sum to 1, but one sums to {wrong:.8g}.")
    return array
