"""Step a known world from Python, with the same random numbers as the compiled runner."""

from typing import TYPE_CHECKING, Any

from causalbrl.errors import CausalBRLError
from causalbrl.mdp.space import Space
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.sampling import pick
from causalbrl.numerics.seeds import Stream
from causalbrl.records.levels import Label

if TYPE_CHECKING:
    from causalbrl.mdp.model import MDP


class Simulator:
    """States and actions go by the names in `space`. A step's results are in Gymnasium's order."""

    def __init__(self, world: "MDP", stream: Stream, space: Space) -> None:
        self.world, self.stream, self.space = world, stream, space
        self._state: int | None = None
        self._age = 0
        self._pick = Bound(pick, stream, world.chance)

    def reset(self) -> Label:
        """Start an episode, and return its first state."""
        starts, chance = self.world.start_state, self.world.start_chance
        drawn = pick(self.stream, chance, 0, len(chance)) if len(chance) > 1 else 0
        self._state, self._age = int(starts[drawn]), 0
        return self.space.states[self._state]

    def step(self, action: Label) -> tuple[Label, float, bool, bool, dict[str, Any]]:
        """The next state, the reward, whether it terminated or was truncated, and any outcomes."""
        world, layout = self.world, self.world.layout
        if self._state is None:
            raise CausalBRLError(
                "Call reset before the first step, and after each that terminates."
            )
        pair = self._state * world.num_actions + self.space.actions.code(action)
        first, last = layout.row_start[pair : pair + 2].tolist()
        if first == last:
            raise world.space.unavailable(pair)
        taken = self._pick.call(first, last)
        self._state, self._age = int(layout.next_state[taken]), self._age + 1
        outcomes = {site: int(values[taken]) for site, values in layout.drawn.items()}
        ends, is_cut = bool(layout.ends[taken]), self._age == world.time_limit
        info = {"outcomes": outcomes} if outcomes else {}
        arrival, self._state = self._state, None if ends else self._state
        return self.space.states[arrival], float(world.reward[taken]), ends, is_cut, info
