"""The cluster prior of Asmuth, Li, Littman, Nouri and Wingate (2009)."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from causalbrl.errors import LimitError, ModelError
from causalbrl.mdp.belief import Belief
from causalbrl.mdp.clusters import UNSEATED, Clusters, run_chain
from causalbrl.mdp.likelihood import CROWDS, log_beta, log_likelihood, resampled, simulated
from causalbrl.mdp.optimism import mean_chances
from causalbrl.mdp.prior import MDPPrior
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats, frozen
from causalbrl.numerics.blocks import Site
from causalbrl.numerics.seeds import generator, streams
from causalbrl.numerics.value import Value

MOST_ITEMS = 5_000
BURN_IN, CHAINS, ROUNDS_A_CHAIN = 100, 8, 250


class ClusterPrior(MDPPrior):
    """What `prior.clustered(site)` returns. Its means are averages over Gibbs chains.

    >>> from causalbrl.models import chain
    >>> prior = chain.prior("semi").clustered("slip")  # do both actions slip alike?
    >>> posterior = prior.update([0] * 40, [0, 1] * 20, [1] * 40)  # only the second ever slips
    >>> posterior.together().round(2)
    array([[1., 0.],
           [0., 1.]])
    """

    def __init__(self, prior: MDPPrior, site: Site, concentration: float) -> None:
        if isinstance(prior, ClusterPrior):
            raise ModelError("Only one site of a prior can be clustered.")
        self.space, self.structure = prior.space, prior.structure
        self.evidence, self.endings = prior.evidence, prior.endings
        self.site, self.novelty = site, arguments.real("concentration", concentration, strict=True)
        items = self._by_item(self.blocks.concentration)
        if len(site.shape) < 2 or (items != items[0]).any():
            raise ModelError(
                f"To be clustered, site {site.name!r} needs a first axis of items, such as a "
                "plate of states, that all have the same concentrations."
            )
        if len(items) > MOST_ITEMS:
            raise LimitError(f"{len(items):,} items pass the limit of {MOST_ITEMS:,} to cluster.")

    @property
    def exact(self) -> bool:
        return False

    def together(self) -> Floats:
        """The chance that two items are in one cluster, as an array (items, items)."""
        return frozen(self._averages[2])

    def mean(self, site: str) -> Floats:
        return self._site(site).value_of(self._averages[0]).copy()

    def mean_transitions(self, sparse: bool = False) -> Any:
        return self.layout.table(self._averages[1][self.slot_of_transition], sparse)

    def log_marginal_likelihood(self, seed: int | None = None, particles: int = 4000) -> Value:
        """Particles seat the items one at a time, each by its chance of joining each cluster."""
        apart, draws = self.belief_from(self.blocks.concentration), generator(seed)
        count = arguments.whole("particles", particles, 100) // CROWDS
        if apart.hidden.any():
            raise ModelError(
                "The marginal likelihood of a cluster prior needs each step's outcome, but some "
                "could have come from several. Pass outcomes=, or give each its own next state."
            )
        base = self._by_item(self.blocks.concentration)[0].reshape(-1, self.site.shape[-1])
        items = self._by_item(apart.certain).reshape(-1, *base.shape) - base
        others = log_likelihood(self.blocks, self.laws, apart, draws, particles)
        others_alone = others - (log_beta(items + base) - log_beta(base)).sum()
        items = items[np.argsort(-items.sum(axis=(1, 2)))[: items.any(axis=(1, 2)).sum()]]

        def crowd() -> float:
            total, each = 0.0, np.arange(count)
            tally, members = np.tile(base, (count, 1, 1, 1)), np.zeros((count, 1))
            for seated, own in enumerate(items):
                weight = members.copy()
                weight[each, (members > 0).sum(axis=1)] = self.novelty
                with np.errstate(divide="ignore"):
                    odds = np.log(weight) + (log_beta(tally + own) - log_beta(tally)).sum(axis=2)
                gained, kept = resampled(logsumexp(odds, axis=1), draws)
                total += gained - math.log(seated + self.novelty)
                chosen = (odds[kept] + draws.gumbel(size=odds.shape)).argmax(axis=1)
                tally, members = tally[kept], members[kept]
                tally[each, chosen] += own
                members[each, chosen] += 1
                if members[:, -1].any():
                    tally = np.concatenate([tally, np.tile(base, (count, 1, 1, 1))], axis=1)
                    members = np.pad(members, ((0, 0), (0, 1)))
            return total

        return simulated(others_alone, crowd)

    def _by_item(self, entries: Floats) -> Floats:
        return entries[self.site.entries].reshape(self.site.shape[0], -1)

    def _burnt_in(self, apart: Belief, stream: Array) -> Clusters:
        """A chain of its own, so that no two draws are stuck in the same place."""
        base = self._by_item(self.blocks.concentration)
        chain = Clusters(
            **{name: part.copy() for name, part in apart._asdict().items()},
            values=self.blocks.normalised(apart.counts),
            cluster=np.full(len(base), UNSEATED),
            members=np.zeros(len(base), np.int64),
            tally=np.zeros_like(base),
            odds=np.zeros(len(base)),
            concentration=base[0].copy(),
            first=self.site.first,
            outcomes=self.site.shape[-1],
            novelty=self.novelty,
        )
        run_chain(chain, self.laws, stream, BURN_IN + int(apart.hidden.max()))
        return chain

    @cached_property
    def _belief(self) -> Any:
        return self._burnt_in(self.belief_from(self.blocks.concentration), streams(0))

    @cached_property
    def _averages(self) -> tuple[Floats, Floats, Floats]:
        """Of the entries, the slots' chances, and which items are together."""
        apart = self.belief_from(self.blocks.concentration)
        totals: list[Any] = [0.0, 0.0, 0.0]
        for stream in streams(0, CHAINS):
            chain = self._burnt_in(apart, stream)
            for _ in range(ROUNDS_A_CHAIN):
                run_chain(chain, self.laws, stream, 1)
                totals[0] += self.blocks.normalised(chain.counts)
                totals[1] += mean_chances(self.structure, chain)
                totals[2] += chain.cluster[:, None] == chain.cluster
        entries, slots, together = (total / (CHAINS * ROUNDS_A_CHAIN) for total in totals)
        return entries, slots, together

    def _fill_draws(self, stream: Array, values: Floats) -> None:
        apart = self.belief_from(self.blocks.concentration)
        for row in values:
            row[:] = self._burnt_in(apart, stream).values

    def _is_mixture(self, site: Site) -> bool:
        apart = self.belief_from(self.blocks.concentration)
        return site == self.site or bool((apart.counts != apart.certain)[site.entries].any())

    def _unknowns(self) -> str:
        return f"{super()._unknowns()}, with {self.site.name} in clusters"
