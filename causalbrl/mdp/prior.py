"""Conjugate priors over MDPs, and their posteriors."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from causalbrl.errors import LimitError, ModelError, suggestion
from causalbrl.mdp.belief import fill_draws, fill_slot_chances
from causalbrl.mdp.evidence import Evidence
from causalbrl.mdp.gym_spaces import chosen_space
from causalbrl.mdp.layout import MOST_DENSE_CELLS
from causalbrl.mdp.likelihood import log_likelihood
from causalbrl.mdp.model import MDP, rounding_allowance
from causalbrl.mdp.observations import Observations, coded, match
from causalbrl.mdp.optimism import mean_chances
from causalbrl.mdp.rewards import numbers
from causalbrl.mdp.structure import Structure
from causalbrl.mdp.summary import beta_interval, site_columns, summary, tails
from causalbrl.numerics import arguments
from causalbrl.numerics.arrays import Array, Floats
from causalbrl.numerics.blocks import Site
from causalbrl.numerics.seeds import generator, streams
from causalbrl.numerics.value import Value
from causalbrl.records.display import MOST_SHOWN_ROWS, Tabular
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    import pandas as pd

    from causalbrl.mdp.cluster_prior import ClusterPrior


class MDPPrior(Evidence, Tabular):
    """A distribution over transition probabilities. It never changes; `update` makes a new one.

    >>> from causalbrl.models import chain
    >>> prior = cb.MDPPrior.from_pyro(chain.tied, num_states=5, num_actions=2)
    >>> posterior = prior.update([0, 1, 2], [0, 0, 0], [1, 2, 0])  # the third step slipped
    >>> posterior["slip"].concentration1, posterior["slip"].concentration0
    (tensor(2.), tensor(3.))
    """

    @staticmethod
    def from_pyro(
        model: Callable[[], Callable[..., Any]],
        num_states: int | None = None,
        num_actions: int | None = None,
        *,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
        terminal: Iterable[Label] = (),
        available: Any = None,
    ) -> "MDPPrior":
        """Derive the prior from a program that samples its unknowns and returns a step function.

        With `num_states` and `num_actions`, the step receives integer tensors. With `states` or
        `actions`, it receives those labels. `terminal` and `available` are as for `cb.MDP`, and the
        step is not called for what they leave out.
        """
        space = chosen_space(
            None, (num_states, num_actions), (states, actions), available, terminal
        )
        from causalbrl.tracing.steps import trace_prior

        traced = trace_prior(model, space.states.labels, space.actions.labels, space.live_pairs)
        return MDPPrior(Structure.compiled(space, traced))

    @staticmethod
    def flat(
        num_states: int | None = None,
        num_actions: int | None = None,
        concentration: float | None = None,
        *,
        rewards: Sequence[float] | None = None,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
        terminal: Iterable[Label] = (),
        available: Any = None,
        like: Any = None,
    ) -> "MDPPrior":
        """Any pair may lead anywhere, by odds of its own. Memory follows what is observed.

        `rewards` lists the values that an unknown reward can take; an outcome is then a next state
        with a reward. Each outcome has `concentration`, by default 1 over their number. `like`
        is a world, a prior or a Gymnasium environment whose states and actions are to be used.

        >>> cb.MDPPrior.flat(3, 1).update([0], [0], [2]).mean_transitions()[0, 0].round(2)
        array([0.17, 0.17, 0.67])
        """
        from causalbrl.mdp.flat_prior import FlatPrior

        space = chosen_space(
            like, (num_states, num_actions), (states, actions), available, terminal
        )
        return FlatPrior(space, concentration, rewards)

    @staticmethod
    def sparse(
        possible: Any,
        concentration: float = 1.0,
        *,
        states: Sequence[Label] | None = None,
        actions: Sequence[Label] | None = None,
        terminal: Iterable[Label] = (),
    ) -> "MDPPrior":
        """Each pair has known possible next states, and odds of its own.

        `possible` is an array (S, A, S), or sparse (S·A, S), whose nonzero entries mark them. An
        action with none is not available. Given a `cb.MDP`, the prior knows all but its odds.

        >>> from causalbrl.models import chain
        >>> cb.MDPPrior.sparse(chain.world()).mean_transitions()[2, 0]
        array([0.5, 0. , 0. , 0.5, 0. ])
        """
        from causalbrl.mdp.support import independent_rows, read_support

        concentration = arguments.real("concentration", concentration, strict=True)
        layout = read_support(possible, states, actions, terminal)
        return MDPPrior(independent_rows(layout, concentration))

    def clustered(self, site: str, concentration: float = 1.0) -> "ClusterPrior":
        """Let the items along a site's first axis share their odds, in clusters that are unknown.

        The clusters follow a Chinese restaurant process; a larger `concentration` makes more.
        """
        from causalbrl.mdp.cluster_prior import ClusterPrior

        return ClusterPrior(self.tabulated(), self._site(site), concentration)

    @property
    def sites(self) -> tuple[str, ...]:
        """The names of the unknowns."""
        return tuple(self.blocks.sites)

    @property
    def exact(self) -> bool:
        """False once some observation could have come from more than one outcome."""
        return not self._belief.hidden.any()

    def update(
        self,
        states: Any,
        actions: Any,
        next_states: Any,
        *,
        rewards: Any = None,
        terminated: Any = None,
        outcomes: Mapping[str, Any] | None = None,
    ) -> Self:
        """The posterior after these transitions, given as sequences of equal length.

        `rewards` count where the prior has them as outcomes. `outcomes` maps sites of the step to
        what they drew, with None where that was not seen and −1 where the site was not drawn.
        """
        seen = coded(self.space, states, actions, next_states, rewards, terminated, outcomes)
        return self.counted(*seen.distinct())

    def __getitem__(self, site: str) -> Any:
        """A site's posterior: a `pyro.distributions.Beta` or `Dirichlet` in the site's shape."""
        if self._is_mixture(self._site(site)):
            raise ModelError(
                f"The posterior of {site!r} is a mixture of Dirichlets, because the data leave "
                f"open which outcome or cluster each step came from. Use .mean({site!r}) for its "
                "mean, and .sample() or .distributions() for draws."
            )
        from causalbrl.tracing.unknowns import as_distribution

        return as_distribution(self._site(site), self._belief.counts)

    def distributions(self, draws: int = 1000, seed: int | None = None) -> dict[str, Any]:
        """Every site as a Pyro distribution. A mixture is an `Empirical` over so many draws."""
        from causalbrl.tracing.unknowns import as_empirical

        mixed = {name: site for name, site in self.blocks.sites.items() if self._is_mixture(site)}
        drawn = self.sample(seed, draws) if mixed else {}
        return {
            name: as_empirical(mixed[name], drawn[name]) if name in mixed else self[name]
            for name in self.sites
        }

    def mean(self, site: str) -> Floats:
        """A site's posterior mean, as an array in the site's shape."""
        return self._site(site).value_of(self.blocks.normalised(self._belief.counts))

    def sample(self, seed: int | None = None, draws: int | None = None) -> dict[str, Floats]:
        """One draw of every site, in the form that `to_mdp` takes, or `draws` of them stacked."""
        count = 1 if draws is None else arguments.whole("draws", draws)
        if count * len(self.blocks.concentration) > MOST_DENSE_CELLS:
            raise LimitError(
                f"{count:,} draws of {len(self.blocks.concentration):,} probabilities pass the "
                f"limit of {MOST_DENSE_CELLS:,} cells. Ask for fewer draws at a time."
            )
        values = np.empty((count, len(self.blocks.concentration)))
        self._fill_draws(streams(seed), values)
        return {
            name: site.value_of(values if draws else values[0]).copy()
            for name, site in self.blocks.sites.items()
        }

    def to_frame(self, level: float = 0.95, draws: int = 2000, seed: int = 0) -> "pd.DataFrame":
        """One row an unknown probability: its mean, and a central interval from `low` to `high`.

        The interval is exact, unless the site's posterior is a mixture. Then it is from `draws`.

        >>> from causalbrl.models import chain
        >>> chain.prior("semi").update([0, 1], [0, 0], [1, 2]).to_frame().round(3)
           site index  mean    low   high
        0  slip  (0,)  0.25  0.008  0.708
        1  slip  (1,)  0.50  0.025  0.975
        """
        quantiles = tails(level)
        is_mixed = any(map(self._is_mixture, self.blocks.sites.values()))
        return self._summary(quantiles, self.sample(seed, draws) if is_mixed else {}, math.inf)

    def _summary(self, quantiles: Floats, drawn: dict[str, Floats], most: float) -> "pd.DataFrame":
        """The first `most` rows. A mixture with no draws gets no interval."""
        import pandas as pd

        counts, parts = self._belief.counts, []
        totals = self.blocks.totals(counts)[self.blocks.of_entry]
        for name, site in self.blocks.sites.items():
            size = int(min(math.prod(site.value_shape), most))
            if not self._is_mixture(site):
                own, total = (site.value_of(part).ravel()[:size] for part in (counts, totals))
                mean, ends = own / total, beta_interval(own, total, quantiles)
            else:
                mean, ends = self.mean(name).ravel()[:size], np.full((2, size), np.nan)
                if drawn:
                    ends = np.quantile(drawn[name].reshape(-1, size), quantiles, axis=0)
            parts.append(summary(site_columns(site, size), mean, ends))
            if (most := most - size) == 0:
                break
        nothing = summary({"site": [], "index": []}, np.empty(0), np.empty((2, 0)))
        return pd.concat(parts or [nothing], ignore_index=True)

    def _shown(self) -> "tuple[str, pd.DataFrame]":
        frame = self._summary(tails(0.95), {}, MOST_SHOWN_ROWS + 1)
        is_partial = len(frame) > MOST_SHOWN_ROWS or frame["low"].isna().any()
        caption = f"{self!r}, with 95% intervals" + ". The rest is in to_frame()" * bool(is_partial)
        return caption, frame[:MOST_SHOWN_ROWS]

    def log_marginal_likelihood(self, seed: int | None = None, particles: int = 4000) -> Value:
        """The log of the chance that the original prior gave to all that has been observed.

        Of two priors updated with the same data, the difference is the log Bayes factor. It is
        exact where the posterior is; otherwise it is simulated, and `.error` says how closely.

        >>> from causalbrl.models import chain
        >>> round(chain.prior("tied").update([0, 1], [0, 0], [1, 2]).log_marginal_likelihood(), 4)
        -1.0986
        """
        particles = arguments.whole("particles", particles, 100)
        return log_likelihood(self.blocks, self.laws, self._belief, generator(seed), particles)

    def mean_transitions(self, sparse: bool = False) -> Any:
        """The expected transition probabilities: an array (S, A, S), or sparse (S·A, S)."""
        chance = mean_chances(self.structure, self._belief)
        return self.layout.table(chance[self.slot_of_transition], sparse)

    def to_mdp(
        self,
        rewards: Any = None,
        values: Mapping[str, Any] | None = None,
        start: Any = None,
        *,
        time_limit: int | None = None,
        observed: Sequence[str] = (),
    ) -> MDP:
        """The MDP in which each site has the given value, such as {"slip": 0.2}.

        In `run`, it shows agents what the step draws at the `observed` sites.
        """
        values = {} if values is None else values
        if not isinstance(values, Mapping):
            raise ModelError(f"Give a dict with a value for each of the sites {self.sites}.")
        entries = np.empty(len(self.blocks.concentration))
        for name, value in values.items():
            entries[self._site(name).entries] = _site_entries(self._site(name), value).ravel()
        if absent := [name for name in self.sites if name not in values]:
            raise ModelError(f"to_mdp needs a value for every site, and {absent[0]!r} has none.")
        sites = (observed,) if isinstance(observed, str) else tuple(sorted(observed))
        structure = self.structure.seeing(sites)
        layout, ends = structure.views[sites].layout, self.layout_with_endings.ends
        if sites:
            ends = ends[match(self.layout, Observations.of(layout))]
        chance = np.empty(structure.laws.slot_start[-1])
        fill_slot_chances(structure.laws, self.blocks.normalised(entries), chance)
        chance = chance[structure.slots(sites, np.arange(len(ends)))]
        return MDP.from_layout(replace(layout, ends=ends), chance, rewards, start, time_limit)

    def sample_mdp(self, rewards: Any = None, seed: int | None = None, start: Any = None) -> MDP:
        """An MDP drawn from this distribution."""
        return self.to_mdp(rewards, self.sample(seed), start)

    def tabulated(self) -> "MDPPrior":
        """This prior, with every possible transition listed."""
        return self

    def _fill_draws(self, stream: Array, values: Floats) -> None:
        fill_draws(self.new_belief(), self.laws, stream, values)

    def _is_mixture(self, site: Site) -> bool:
        return bool((self._belief.counts != self._belief.certain)[site.entries].any())

    def _site(self, name: str) -> Site:
        if name not in self.blocks.sites:
            raise ModelError(f"The prior has no site {name!r}. {suggestion(name, self.sites)}")
        return self.blocks.sites[name]

    def _unknowns(self) -> str:
        sites = [
            f"{name}: {'Beta' if site.is_beta else 'Dirichlet'}{list(site.value_shape) or ''}"
            for name, site in self.blocks.sites.items()
        ]
        return ", ".join(sites[:4]) + ", ..." * (len(sites) > 4) or "nothing unknown"

    def __repr__(self) -> str:
        return (
            f"MDPPrior({self.num_states:,} states, {self.num_actions} actions; {self._unknowns()}; "
            f"{self.num_observations:,.0f} observations{'' if self.exact else ', not exact'})"
        )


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
