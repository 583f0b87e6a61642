"""No state or action reaches a kernel unchecked, whichever way it comes in."""

import numpy as np
import pytest
import torch

import causalbrl as cb

CHANCES = np.random.default_rng(0).dirichlet(np.ones(3), (3, 3))
REWARDS = np.arange(9.0).reshape(3, 3)
WORLD = cb.MDP(CHANCES, REWARDS)
DTR = cb.DTR([(["S"], "X")], "Y", {"S": range(3), "X": range(3)})


def observed(agent, *step):
    agent.observe(*step)
    return agent.q_values()


def stepped(place, action):
    place.reset(**{} if hasattr(place, "stream") else {"seed": 0})
    return place.step(action)[:2]


def learned(learner, **episode):
    learner.observe({"S": 0, "X": 0, "Y": 1} | episode)
    return learner.known.visits


class Fixed:
    def __init__(self, action):
        self.action = action

    def act(self, state):
        return self.action

    def observe(self, state, action, next_state):
        pass


def placed(at, value, sequence=lambda value: value):
    return [sequence(value if place == at else 0) for place in range(3)]


def array(value):
    return np.array([value])


DOORS = {
    "start": lambda x: cb.MDP(CHANCES, REWARDS, start=[] if x is None else x).start,
    "policy": lambda x: cb.evaluate(WORLD, [0, 0, x]),
    "policy as an array": lambda x: cb.evaluate(WORLD, np.array([x] * 3)),
    "simulator": lambda x: stepped(WORLD.simulator(0), x),
    "environment": lambda x: stepped(WORLD.to_gymnasium(), x),
    "a user's agent": lambda x: cb.run(Fixed(x), WORLD, 5, seed=0).mean,
    "learner.act": lambda x: cb.BayesDTR(DTR, seed=0).act({"S": x}),
    "learner.observe, S": lambda x: learned(cb.UCDTR(DTR), S=x),
    "learner.observe, X": lambda x: learned(cb.PSDTR(DTR), X=x),
    "regime": lambda x: cb.PSDTR(DTR).regime().act({"S": x}),
}
for kind, prior in {"flat": cb.MDPPrior.flat(3, 3), "sparse": cb.MDPPrior.sparse(WORLD)}.items():
    DOORS[f"{kind} act"] = lambda x, own=prior: cb.BOLT(own, REWARDS, seed=0).act(x)
    for at in range(3):
        DOORS[f"{kind} observe {at}"] = lambda x, own=prior, at=at: observed(
            cb.BOLT(own, REWARDS), *placed(at, x)
        )
        DOORS[f"{kind} update {at}"] = lambda x, own=prior, at=at: own.update(
            *placed(at, x, array)
        ).mean_transitions()
        DOORS[f"log {at}"] = lambda x, at=at: cb.mdp_bounds(*placed(at, x, array), 3, 3).lower


@pytest.mark.parametrize("door", DOORS)
def test_what_is_no_index_is_refused(door):
    for wrong in -1, 3, 2**32 + 1, np.uint64(2**64 - 1), 2**70, 1.5, np.nan, np.inf, "1", None:
        with pytest.raises(cb.CausalBRLError):
            DOORS[door](wrong)


@pytest.mark.parametrize("door", DOORS)
def test_what_equals_an_index_is_converted(door):
    for same in True, np.True_, 1.0, np.float32(1), np.uint8(1), np.array(1), torch.tensor(1):
        np.testing.assert_array_equal(DOORS[door](same), DOORS[door](1))
