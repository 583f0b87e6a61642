import random

import numpy as np
import pytest
import torch
from causalbrl.models import chain, random_dtr

import causalbrl as cb
from causalbrl.demo import chain as table_one


@pytest.fixture(scope="module")
def world():
    return chain.world()


@pytest.fixture(scope="module")
def agent():
    return cb.BOLT(chain.prior("full"), chain.reward, eta=7)


def test_the_thirteen_reproducible_cells_of_table_one_agree():
    differing = {place for place, cell in table_one.table(trials=500).items() if not cell.agrees}
    assert differing == {("BOLT eta=7", "full"), ("BOLT eta=150", "full")}


def test_an_agent_that_knows_the_model_earns_its_published_value(world):
    seen = np.argwhere(world.transitions > 0)
    repeats = np.round(world.transitions[world.transitions > 0] * 10_000).astype(int)
    informed = chain.prior("tied").update(*np.repeat(seen, repeats, axis=0).T)
    result = cb.run(cb.Exploit(informed, chain.reward), world, 1000, trials=4000, seed=0)
    low, high = result.confidence_interval(0.999)
    assert low < 366.37 < high < low + 3.5


def test_run_agrees_with_stepping_by_hand(agent, world):
    generator, totals, chances = np.random.default_rng(0), np.zeros(300), world.transitions
    for trial in range(len(totals)):
        own, state = cb.BOLT(agent.prior, chain.reward, eta=7, seed=trial), 0
        for draw in generator.random(200):
            action = own.act(state)
            arrival = int(np.searchsorted(chances[state, action].cumsum(), draw))
            own.observe(state, action, arrival)
            totals[trial], state = totals[trial] + chain.reward(state, action, arrival), arrival
    mean = cb.run(agent, world, 200, trials=5000, seed=0).mean
    assert abs(totals.mean() - mean) < 3.5 * totals.std() / np.sqrt(len(totals))


def test_the_seed_alone_settles_each_trial(agent, world):
    one, three = (cb.run(agent, world, 300, 23, seed=5, workers=workers) for workers in (1, 3))
    assert (one.curve == three.curve).all()
    assert (cb.run(agent, world, 300, 4, seed=5).curve == one.curve[:4]).all()
    assert (cb.run(agent, world, 300, 23, seed=6).curve != one.curve).any()
    assert agent.posterior.evidence.sum() == 0


def test_curves_hold_running_totals(agent, world):
    result = cb.run(agent, world, 50, trials=3, seed=0, checkpoints=[10, 20])
    assert result.checkpoints.tolist() == [10, 20, 50]
    assert (result.curve[:, 1] == cb.run(agent, world, 20, trials=3, seed=0).total_reward).all()
    assert (result.curve[:, -1] == result.total_reward).all()


def test_global_generators_are_left_alone(agent, world):
    def states():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().tolist()

    before = states()
    cb.run(agent, world, 10)
    chain.prior("semi").sample_mdp(chain.reward)
    random_dtr.scm().sample(10)
    assert states() == before


def test_the_progress_bar_counts_every_step(agent, world, capsys):
    cb.run(agent, world, 100, trials=7, progress=True)
    assert "700/700" in capsys.readouterr().err


def test_a_world_that_contradicts_the_prior_is_refused_before_it_runs():
    anywhere = cb.MDP(np.full((5, 2, 5), 0.2), chain.reward)
    with pytest.raises(cb.DataError, match="which the world can make"):
        cb.run(cb.Exploit(chain.prior("tied"), chain.reward), anywhere, steps=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"episodes": 5}, "with steps="),
        ({"steps": 0}, "steps must be"),
        ({"steps": 5, "trials": 1.5}, "trials must be"),
        ({"steps": 5, "seed": -1}, "seed must be"),
        ({"steps": 5, "checkpoints": [6]}, "past the run's end"),
    ],
)
def test_bad_settings_are_refused(agent, world, settings, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.run(agent, world, **settings)
