"""A known world as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import numpy as np

from causalbrl.errors import CausalBRLError
from causalbrl.mdp.gym_spaces import chosen_space
from causalbrl.mdp.model import MDP
from causalbrl.mdp.simulator import Simulator
from causalbrl.numerics.arrays import sums

try:
    import gymnasium
except ImportError as error:
    raise CausalBRLError("This needs Gymnasium: run `pip install gymnasium`.") from error


class Environment(gymnasium.Env[Any, Any]):
    """State i is `world.states[i]`, and likewise for actions.

    `info["action_mask"]` marks the available actions, and any other is refused. `P` and
    `initial_state_distrib` list the model, as in Gymnasium's toy-text environments.
    """

    def __init__(self, world: MDP) -> None:
        self.world, self.time_limit = world, world.time_limit
        self.observation_space = gymnasium.spaces.Discrete(world.num_states)
        self.action_space = gymnasium.spaces.Discrete(world.num_actions)
        self.initial_state_distrib = sums(world.start_state, world.start_chance, world.num_states)
        numbered = chosen_space(None, (world.num_states, world.num_actions))
        self._simulator = Simulator(world, np.zeros(1, np.uint64), numbered)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulator.stream[0] = self.np_random.integers(2**64, dtype=np.uint64)
        state = self._simulator.reset()
        return state, self._mask(state)

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        state, reward, ends, is_cut, info = self._simulator.step(action)
        return state, reward, ends, is_cut, info | self._mask(state)

    def _mask(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.world.space.available[state].astype(np.int8)}

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        world, layout, actions = self.world, self.world.layout, self.world.num_actions
        columns = world.chance, layout.next_state, world.reward, layout.ends
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        start = layout.row_start.tolist()
        return {
            state: {
                action: rows[start[pair] : start[pair + 1]]
                for action, pair in enumerate(range(state * actions, (state + 1) * actions))
            }
            for state in range(world.num_states)
        }
