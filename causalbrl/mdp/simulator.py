"""Step a known world from Python, with the same random numbers as the compiled runner."""

from typing import Any

from causalbrl.errors import CausalBRLError
from causalbrl.mdp.model import MDP
from causalbrl.numerics.jit import Bound
from causalbrl.numerics.sampling import pick
from causalbrl.numerics.seeds import Stream


class Simulator:
    """States and actions are codes here. The results are laid out as Gymnasium's are."""

    def __init__(self, world: MDP, stream: Stream) -> None:
        self.world, self.stream = world, stream
        self.state: int | None = None
        self.age = 0
        self._pick = Bound(pick, stream, world.chance)

    def reset(self) -> int:
        starts, chance = self.world.start_state, self.world.start_chance
        self.state = int(
            starts[pick(self.stream, chance, 0, len(chance)) if len(chance) > 1 else 0]
        )
        self.age = 0
        return self.state

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        world, layout = self.world, self.world.layout
        if self.state is None:
            raise CausalBRLError("Call reset before the first step.")
        pair = self.state * world.num_actions + action
        first, last = layout.row_start[pair : pair + 2].tolist()
        if first == last:
            raise world.space.unavailable(pair)
        taken = self._pick.call(first, last)
        self.state, self.age = int(layout.next_state[taken]), self.age + 1
        outcomes = {site: int(values[taken]) for site, values in layout.drawn.items()}
        ends, is_cut = bool(layout.ends[taken]), self.age == world.time_limit
        info = {"outcomes": outcomes} if outcomes else {}
        return self.state, float(world.reward[taken]), ends, is_cut, info
