"""Paint/Polish (Walsh, Szita, Diuk and Littman 2009).

Each object must be painted, polished and unscratched before it is done, but painting may scratch
it and polishing takes paint off. A state is a tuple with one word an object, such as "P-S" for
painted and scratched. An action is (verb, object). Painting what is already painted looks like
doing nothing, so outcomes are aliased.

>>> world().num_states, world(objects=2).num_states
(9, 81)
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pyro
import pyro.distributions as dist
import torch

import causalbrl as cb

BLANK, READY, DONE = "---", "PL-", "done"  # Painted, poLished, Scratched
WORDS = ["".join(marks) for marks in product("-P", "-L", "-S")]
# Each outcome sets some marks, and leaves those shown as dots.
OUTCOMES = {
    "paint": {"P..": 0.6, "P.S": 0.3, "...": 0.1},
    "polish": {"-..": 0.2, "..-": 0.2, "-L-": 0.3, "-L.": 0.2, "...": 0.1},
    "shortcut": {"PL.": 0.05, "...": 0.95},
}
State = tuple[str, ...]
Action = tuple[str, int]


def structured(replace: bool = False) -> Callable[[State, Action], Any]:
    """Each verb's outcomes are known, and their odds are not."""
    odds = {
        verb: pyro.sample(verb, dist.Dirichlet(torch.ones(len(outcomes))))
        for verb, outcomes in OUTCOMES.items()
    }

    def step(state: State, action: Action) -> State:
        verb, which = action
        word = state[which]
        if verb == "done" and word == READY:
            word = BLANK if replace else DONE
        elif verb != "done" and word != DONE:
            change = list(OUTCOMES[verb])[pyro.sample("outcome", dist.Categorical(odds[verb]))]
            word = "".join(
                old if new == "." else new for old, new in zip(word, change, strict=True)
            )
        return (*state[:which], word, *state[which + 1 :])

    return step


def reward(state: State, action: Action, next_state: State) -> float:
    return 10.0 if action[0] == "done" and state[action[1]] == READY else -1.0


def _space(objects: int, replace: bool) -> dict[str, Any]:
    return {
        "states": list(product(WORDS if replace else [*WORDS, DONE], repeat=objects)),
        "actions": list(product([*OUTCOMES, "done"], range(objects))),
        "terminal": [] if replace else [(DONE,) * objects],
    }


def prior(objects: int = 1, replace: bool = False) -> cb.MDPPrior:
    """The episode ends when all are done or, with `replace`, a blank takes each one's place."""
    return cb.MDPPrior.from_pyro(partial(structured, replace), **_space(objects, replace))


def flat_prior(objects: int = 1, replace: bool = False) -> cb.MDPPrior:
    return cb.MDPPrior.flat(**_space(objects, replace))


def world(objects: int = 1, replace: bool = False) -> cb.MDP:
    odds = {verb: list(outcomes.values()) for verb, outcomes in OUTCOMES.items()}
    return prior(objects, replace).to_mdp(reward, odds, start=(BLANK,) * objects)
