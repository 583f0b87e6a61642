import numpy as np
import pytest
from causalbrl.models import chain, confounded, inventory, marble_maze, river_swim
from scipy import integrate, stats

import causalbrl as cb


def test_a_solution_keeps_its_names_and_leaves_unavailable_actions_blank():
    world = marble_maze.world()
    solution = cb.solve(world)
    frame = solution.to_frame()
    assert frame["state"].tolist() == list(world.states)
    assert frame["action"].tolist() == solution.policy.tolist()
    assert frame["Q(east)"].tolist() == solution.q_values[:, 1].tolist()
    shop = cb.solve(inventory.world()).to_frame()
    assert shop["Q(1)"].isna().tolist() == [False] * 10 + [True]


def test_bounds_list_every_transition():
    limits = cb.mdp_bounds(**confounded.logs(500, 0), like=confounded.prior(), reward_range=(0, 1))
    arrays = limits.lower, limits.upper, *limits.confidence_interval(0.9)
    for row in limits.to_frame(0.9).itertuples(index=False):
        assert list(row[-4:]) == [array[row[:3]] for array in arrays]


def test_intervals_are_the_betas_and_a_flat_prior_agrees_with_its_program():
    steps = np.random.default_rng(0).integers([5, 2, 5], size=(40, 3)).T
    counts = np.full((5, 2, 5), 0.2)
    np.add.at(counts, tuple(steps), 1)
    law = stats.beta(counts.ravel(), (counts.sum(-1, keepdims=True) - counts).ravel())
    expected = np.column_stack([law.mean(), *law.interval(0.8)])
    for prior in chain.prior("full"), cb.MDPPrior.flat(5, 2):
        frame = prior.update(*steps).to_frame(0.8)
        assert frame[["mean", "low", "high"]].to_numpy() == pytest.approx(expected)


def test_a_flat_prior_lists_rewards_and_skips_terminal_states():
    prior = cb.MDPPrior.flat(states=["end", "on"], actions=["go"], rewards=[0, 5], terminal=["end"])
    frame = prior.update(["on", "end"], ["go"] * 2, ["end"] * 2, rewards=[5, 0]).to_frame()
    assert frame[["next_state", "reward", "mean"]].to_numpy().tolist() == [
        ["end", 0, 0.125],
        ["end", 5, 0.625],
        ["on", 0, 0.125],
        ["on", 5, 0.125],
    ]


def test_a_mixtures_interval_comes_from_draws():
    """Two of three outcomes look alike, so given their sum, their split keeps its flat prior."""
    posterior = river_swim.prior().update([0] * 200, [0] * 200, [0] * 200)
    row = posterior.to_frame(0.8).iloc[0]
    total = stats.beta(202, 1)
    below = [
        integrate.quad(lambda t, x=x: total.pdf(t) * min(x / t, 1), 0.8, 1)[0] for x in row[3:]
    ]
    assert below == pytest.approx([0.1, 0.9], abs=0.025)


def test_tables_show_labels_as_text_and_huge_priors_at_once():
    world = cb.MDP([[[1.0]]], [[1.0]], states=["<b>"], actions=["<i>"])
    limits = cb.mdp_bounds(["<b>"], ["<i>"], ["<b>"], like=world)
    for result in cb.solve(world), limits, cb.MDPPrior.flat(states=["<b>"], actions=["<i>"]):
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<i>" not in result._repr_html_()
    assert "The rest is in" in cb.MDPPrior.flat(100_000, 4)._repr_html_()
    assert "<table" in cb.MDPPrior.sparse([[[1]]])._repr_html_()
