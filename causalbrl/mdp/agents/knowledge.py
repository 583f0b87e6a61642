"""An agent's model, with the door through which observations reach its kernels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from causalbrl.errors import ModelError
from causalbrl.mdp.boxes import boxed
from causalbrl.mdp.dense import dense_model
from causalbrl.mdp.flat import build_flat_model, count_all
from causalbrl.mdp.flat_prior import FlatPrior
from causalbrl.mdp.flat_rewards import flat_rewards
from causalbrl.mdp.observations import UNSEEN, Observations, Sightings, one_step
from causalbrl.mdp.optimism import Optimism, Outlook, build_outlook
from causalbrl.mdp.patience import patient_model
from causalbrl.mdp.prior import MDPPrior
from causalbrl.mdp.structure import Structure
from causalbrl.numerics.arrays import Floats
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    from causalbrl.mdp.confounding import MDPBounds

NEGLIGIBLE = 1e-12  # the weight left to the prior's counts by agents that go by frequencies
MOST_REMEMBERED = 1_000_000
Sighting = tuple[int, int, int, float, bool]


class Knowledge(ABC):
    """`model` is replaced by a larger one when an observation needs that."""

    prior: MDPPrior
    model: Any
    reward_range: tuple[float, float]
    pays: bool  # whether rewards are outcomes

    def admit(
        self, state: Label, action: Label, next_state: Label, reward: Any, ends: Any, outcomes: Any
    ) -> Sighting:
        """Check one observation and make ready for it. The same one is only searched for once."""
        key: Any = state, action, next_state, reward if self.pays else None, ends
        try:
            key += (*outcomes.items(),) if outcomes else ()
            seen = self.remembered()[key] if reward is None or _is_number(reward) else None
        except KeyError:
            seen = None
        except (TypeError, AttributeError):
            seen = key = None
        if seen is None:
            step = one_step(self.prior.space, state, action, next_state, reward, ends, outcomes)
            seen = tuple(column.item() for column in self.prepare(step))
            if key and _is_plain(key) and len(self.remembered()) < MOST_REMEMBERED:
                self.remembered()[key] = seen
        self.note(seen, next_state, ends)
        return seen

    @abstractmethod
    def prepare(self, seen: Observations) -> Sightings:
        """Check observations and make ready for them, without learning from them."""

    @abstractmethod
    def note(self, seen: Sighting, next_state: Label, ends: Any) -> None:
        """The last step before the kernel absorbs an observation."""

    @abstractmethod
    def remembered(self) -> dict[Any, Any]: ...

    @abstractmethod
    def posterior(self) -> MDPPrior: ...


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and math.isfinite(value)


def _is_plain(value: Any) -> bool:
    """Whether it is a finite number, text or None, or a tuple of those: a tensor can change."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | np.bool_) or _is_number(value)


class TableKnowledge(Knowledge):
    """For a model that has a prior's `laws` and a `belief`."""

    def __init__(
        self,
        prior: MDPPrior,
        rewards: Any,
        build: Callable[[MDPPrior, Floats], Any],
        is_empirical: bool = False,
    ) -> None:
        self.prior = prior = prior.tabulated()
        reward = prior.layout.rewards(rewards)
        self.model, self.endings = build(prior, reward), prior.endings.copy()
        self.reward_range = float(reward.min()), float(reward.max())
        self.pays, self.is_empirical = prior.layout.reward is not None, is_empirical

    def prepare(self, seen: Observations) -> Sightings:
        structure, sightings, _ = self.prior.locate(seen, self.endings)
        if structure is not self.prior.structure:
            self._widen(structure)
        return sightings

    def _widen(self, structure: Structure) -> None:
        evidence = np.zeros(structure.laws.slot_start[-1])
        evidence[: len(self.model.belief.evidence)] = self.model.belief.evidence
        self.prior = self.prior.replaced(structure=structure, evidence=evidence)
        belief = new_belief(self.prior, self.is_empirical)
        self.model = self.model._replace(laws=structure.laws, belief=belief)

    def note(self, seen: Sighting, next_state: Label, ends: Any) -> None:
        if ends is not None:
            if self.endings[seen[1]] not in (UNSEEN, int(ends)):
                raise self.prior.wavering(seen[0], self.prior.space.states.code(next_state))
            self.endings[seen[1]] = int(ends)

    def remembered(self) -> dict[Any, Any]:
        return self.prior.structure.looked_up

    def posterior(self) -> MDPPrior:
        evidence = self.model.belief.evidence.copy()
        return self.prior.replaced(evidence=evidence, endings=self.endings.copy())


class FlatKnowledge(Knowledge):
    prior: FlatPrior

    def __init__(
        self, prior: FlatPrior, rewards: Any, optimism: Optimism, discount: float, weight: float
    ) -> None:
        self.prior, values = prior, prior.reward_values
        table = flat_rewards(prior.space, rewards, values)
        every = np.concatenate([table.usual, table.reward, [] if values is None else values])
        self.reward_range, self.pays = (float(every.min()), float(every.max())), values is not None
        count = 0 if values is None else len(values)
        self.model = build_flat_model(
            prior.space,
            table,
            prior.concentration * weight,
            count,
            optimism,
            discount,
            prior.num_observations,
        ).with_room(len(prior.times))
        if len(prior.times):
            count_all(self.model, prior.seen, prior.times)

    def prepare(self, seen: Observations) -> Sightings:
        sightings = self.prior.sight(seen)
        self.model = self.model.with_room(len(seen.pair))
        return sightings

    def note(self, seen: Sighting, next_state: Label, ends: Any) -> None:
        self.model = self.model.with_room(1)

    def remembered(self) -> dict[Any, Any]:
        return self.prior.looked_up

    def posterior(self) -> MDPPrior:
        return self.prior.with_counts(*self.model.counted())


def new_belief(prior: MDPPrior, is_empirical: bool) -> Any:
    if is_empirical:
        return prior.belief_from(prior.blocks.concentration * NEGLIGIBLE)
    return prior.new_belief()


def outlook_of(prior: MDPPrior, reward: Floats, optimism: Optimism, discount: float) -> Outlook:
    belief, target = new_belief(prior, optimism.known > 0), prior.layout_with_endings.target
    return build_outlook(prior.structure, belief, optimism, target, reward, discount)


def untuned_optimism(prior: MDPPrior) -> Optimism:
    """With many outcomes to a block, or many blocks to try, less optimism goes further."""
    blocks, concentration = prior.extent()
    blocks = max(blocks, 1)
    return Optimism(eta=6 * min(concentration, 1.0) / blocks**0.2, growth=1 / blocks)


def optimistic(
    prior: MDPPrior,
    rewards: Any,
    optimism: Optimism,
    discount: float,
    bounds: "MDPBounds | None" = None,
) -> Knowledge:
    """The knowledge of an agent that plans in the mean model, with this optimism."""
    is_empirical = optimism.known > 0
    if isinstance(prior, FlatPrior) and bounds is None:
        return FlatKnowledge(prior, rewards, optimism, discount, NEGLIGIBLE if is_empirical else 1)
    if not (bounds is None or hasattr(bounds, "box")):
        raise ModelError(f"bounds must come from cb.mdp_bounds, not be a {type(bounds).__name__}.")

    def build(prior: MDPPrior, reward: Floats) -> Any:
        outlook = outlook_of(prior, reward, optimism, discount)
        if bounds is not None:
            return outlook._replace(backup=boxed(outlook.backup, *bounds.box(prior.layout)))
        if is_empirical:
            return outlook
        return dense_model(outlook, prior.available) or patient_model(outlook) or outlook

    return TableKnowledge(prior, rewards, build, is_empirical)
