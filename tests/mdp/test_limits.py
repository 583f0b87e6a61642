"""Past each stated limit, the refusal comes before the time and memory are spent."""

from capped import assert_refused, on_linux

PRELUDE = """
import numpy as np, pyro, pyro.distributions as dist, torch
from scipy import sparse
import causalbrl as cb
from causalbrl.models import alcohol, chain, grid, inventory

def coins(count, sides=2):
    def model():
        odds = pyro.sample("odds", dist.Dirichlet(torch.ones(count, sides)).to_event(1))
        def step(state, action):
            for at in range(count):
                state = (state + pyro.sample(f"c{at}", dist.Categorical(odds[at]))) % 2
            return state
        return step
    return model

def vast():
    pyro.sample("odds", dist.Dirichlet(torch.ones(10**4)).expand([10**6]).to_event(1))

def stages(count):
    names = [f"X{at}" for at in range(count)]
    return cb.DTR([([], name) for name in names], "Y", dict.fromkeys(names, [0, 1]))

FLAT, FULL, WORLD, R = cb.MDPPrior.flat, chain.prior("full"), chain.world(), chain.reward
AGENT, RING, SCM = cb.BOLT(FULL, R), cb.MDP(sparse.eye(10**5), np.zeros((10**5, 1))), alcohol.scm()
cb.run(AGENT, WORLD, 1), cb.solve(WORLD), FULL.sample(), cb.UCDTR(stages(1), solver="cvxpy")
SOLD_OUT = inventory.prior().update([2] * 9, [0] * 9, [0] * 9)
"""
CASES = {
    "FLAT(10**12, 2)": "5,000,000 pairs",
    "FLAT(states=range(10**9), num_actions=2)": "5,000,000 pairs",
    "cb.MDPPrior.from_pyro(chain.tied, 10**9, 2)": "5,000,000 pairs",
    "cb.MDP(sparse.coo_array((10**10, 10**9)), 0)": "5,000,000 pairs",
    "cb.MDPPrior.sparse(sparse.coo_array((10**10, 10**9)))": "5,000,000 pairs",
    "cb.MDPPrior.from_pyro(vast, 2, 2)": "unknown probabilities",
    "cb.MDPPrior.from_pyro(coins(3, 5000), 2, 1)": "20,000,000 paths",
    "cb.MDPPrior.from_pyro(coins(1, 5000), 10**6, 1)": "20,000,000 paths",
    "cb.MDPPrior.from_pyro(coins(40, 1), 2, 1)": "32 draws",
    "RING.transitions": "cells",
    "FLAT(10**5, 2).mean_transitions()": "cells",
    "FLAT(10**5, 2).sample()": "8,000,000",
    "cb.PSRL(FLAT(10**5, 2), np.zeros((10**5, 2)))": "8,000,000",
    "cb.BOLT(FLAT(10**5, 2), R)": "reward function",
    "FULL.sample(draws=10**9)": "fewer draws",
    "cb.BOSS(FULL, R, samples=10**9)": "50,000,000",
    "cb.BOLT(FULL, R, horizon=10**9)": "100,000,000 values",
    "cb.solve(RING, horizon=10**4)": "100,000,000 values",
    "cb.BAMCP(FULL, R, simulations=10**9)": "fewer simulations",
    "cb.BAMCP(FULL, R, discount=1 - 1e-12)": "smaller discount",
    "cb.BayesOptimal(FULL, R, horizon=50).act(0)": "2,000,000",
    'cb.MDPPrior.from_pyro(coins(1), 2, 1).sample(draws=10**10)': "fewer draws",
    'SOLD_OUT.log_marginal_likelihood(particles=10**9)': "fewer particles",
    "cb.mdp_bounds([0], [0], [0], 10**5, 2)": "20,000,000 cells",
    "cb.run(AGENT, WORLD, 1000, trials=10**10)": "200,000,000",
    "cb.run(AGENT, WORLD, 10**10, checkpoints=10**10)": "200,000,000",
    "cb.sweep(lambda a, b, c: AGENT, WORLD, dict.fromkeys('abc', range(10**4)), steps=1)": "rows",
    "cb.UCDTR(stages(40))": "10,000,000",
    "cb.UCDTR(stages(16), constraints=lambda p, history: [])": "20,000",
    "SCM.sample(10**10)": "Draw it in parts",
    'SCM.evaluate("E(abstinent)", draws=10**10)': "fewer draws",
}  # fmt: skip


@on_linux
def test_each_refusal_fits_under_a_cap_on_memory_and_time():
    assert_refused(PRELUDE, CASES)
