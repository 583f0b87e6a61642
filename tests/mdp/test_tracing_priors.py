"""A traced prior must say what its program does: the counts, the means, and the refusals."""

import random

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import chain
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import causalbrl as cb


def chain_transitions(slip_by_action):
    table = np.zeros((5, 2, 5))
    for state in range(5):
        for action, slip in enumerate(slip_by_action):
            advance = slip if action else 1 - slip
            table[state, action, min(state + 1, 4)] += advance
            table[state, action, 0] += 1 - advance
    return table


def plain_python():
    slip = pyro.sample("slip", dist.Beta(2.0, 6.0))

    def step(state, action):
        slipped = pyro.sample("slipped", dist.Bernoulli(slip))
        if (action == 0) != (slipped == 1):
            return min(state + 1, 4)
        return 0

    return step


def tensor_operations():
    slip = pyro.sample("slip", dist.Beta(2.0, 6.0))

    def step(state, action):
        advance = pyro.sample("advance", dist.Bernoulli(torch.where(action == 0, 1 - slip, slip)))
        return advance.long() * (state + 1).clamp(max=4)

    return step


def stacked_into_a_categorical():
    slip = pyro.sample("slip", dist.Beta(2.0, 6.0))

    def step(state, action):
        slipped = pyro.sample("slipped", dist.Categorical(torch.stack([1 - slip, slip])))
        return [min(int(state) + 1, 4), 0][int(action) ^ int(slipped)]

    return step


def scattered_into_a_row():
    slip = pyro.sample("slip", dist.Beta(2.0, 6.0))

    def step(state, action):
        row = torch.zeros(5)
        row[0], row[min(state + 1, 4)] = (slip, 1 - slip) if action == 0 else (1 - slip, slip)
        return pyro.sample("next", dist.Categorical(row))

    return step


@pytest.mark.parametrize(
    "model", [plain_python, tensor_operations, stacked_into_a_categorical, scattered_into_a_row]
)
def test_every_way_to_write_the_tied_chain_gives_one_posterior(model):
    prior = cb.MDPPrior.from_pyro(model, num_states=5, num_actions=2)
    assert prior.mean_transitions() == pytest.approx(chain_transitions([0.25, 0.25]))
    posterior = prior.update([0, 1, 0, 4], [0, 0, 1, 1], [1, 0, 1, 0])  # the middle two slipped
    assert isinstance(posterior["slip"], dist.Beta)
    assert (posterior["slip"].concentration1, posterior["slip"].concentration0) == (4, 8)
    assert prior["slip"].concentration1 == 2


transitions = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(0, 4)))


@pytest.fixture(scope="module")
def full():
    return chain.prior("full")


@given(transitions)
def test_a_flat_posterior_adds_up_the_counts(full, seen):
    counts = np.full((5, 2, 5), 0.2)
    for transition in seen:
        counts[transition] += 1
    posterior = full.update(*np.array(seen, int).reshape(-1, 3).T)
    assert posterior["transitions"].concentration.numpy() == pytest.approx(counts)
    assert posterior.mean_transitions() == pytest.approx(counts / counts.sum(-1, keepdims=True))


def test_a_plate_gives_each_action_its_own_posterior():
    posterior = chain.prior("semi").update([0, 0, 0], [0, 0, 1], [0, 0, 0])
    assert posterior["slip"].concentration1.tolist() == [3, 1]
    assert posterior["slip"].concentration0.tolist() == [1, 2]
    assert posterior.mean_transitions() == pytest.approx(chain_transitions([3 / 4, 1 / 3]))


def test_sites_in_a_loop_and_known_transitions_mix():
    def model():
        rows = {s: pyro.sample(f"row_{s}", dist.Dirichlet(torch.ones(3))) for s in (0, 1)}

        def step(state, action):
            if state == 2:
                return 2
            if action == 1:
                return pyro.sample("coin", dist.Categorical(torch.tensor([0.1, 0.9, 0.0])))
            return pyro.sample("next", dist.Categorical(rows[state.item()]))

        return step

    posterior = cb.MDPPrior.from_pyro(model, 3, 2).update([0, 0, 1, 2], [0, 1, 1, 0], [2, 0, 1, 2])
    assert posterior["row_0"].concentration.tolist() == [1, 1, 2]
    assert posterior["row_1"].concentration.tolist() == [1, 1, 1]
    means = posterior.mean_transitions()
    assert means[0] == pytest.approx(np.array([[0.25, 0.25, 0.5], [0.1, 0.9, 0]]))
    assert means[2].tolist() == [[0, 0, 1], [0, 0, 1]]


def test_a_sum_in_the_step_sees_one_case_at_a_time():
    def model():
        stay = pyro.sample("stay", dist.Beta(1.0, 3.0))
        return lambda state, action: (
            torch.stack([state, 1 - pyro.sample("s", dist.Bernoulli(stay)).long()]).sum() % 50
        )

    means = cb.MDPPrior.from_pyro(model, 50, 1).mean_transitions()[:, 0]
    assert means == pytest.approx(0.25 * np.eye(50) + 0.75 * np.roll(np.eye(50), 1, axis=1))


def test_states_and_actions_may_have_names():
    def model():
        works = pyro.sample("works", dist.Beta(1.0, 1.0))

        def step(state, action):
            if action == "fix" and pyro.sample("fixed", dist.Bernoulli(works)):
                return (state[0], "ok")
            return (state[0], "broken")

        return step

    states = [("pump", "ok"), ("pump", "broken")]
    prior = cb.MDPPrior.from_pyro(model, states=states, actions=["wait", "fix"])
    assert prior.update([states[1]], ["fix"], [states[0]]).mean("works") == pytest.approx(2 / 3)
    with pytest.raises(cb.DataError, match="Did you mean 'fix'"):
        prior.update([states[1]], ["fixx"], [states[0]])


def test_two_draws_from_one_unknown_follow_polyas_urn():
    def model():
        p = pyro.sample("p", dist.Beta(1.0, 1.0))
        return lambda s, a: sum(pyro.sample(f"coin{i}", dist.Bernoulli(p)) for i in range(2))

    assert cb.MDPPrior.from_pyro(model, 3, 1).mean_transitions()[0, 0] == pytest.approx([1 / 3] * 3)


def with_chance(chance_of):
    def model():
        p = pyro.sample("p", dist.Beta(1.0, 1.0))
        q = pyro.sample("q", dist.Beta(1.0, 1.0))
        row = pyro.sample("row", dist.Dirichlet(torch.ones(3)))
        return lambda state, action: pyro.sample("next", chance_of(p, q, row))

    return model


NOT_CONJUGATE = {
    "square": lambda p, q, row: dist.Bernoulli(p**2),
    "product": lambda p, q, row: dist.Bernoulli(p * q),
    "mix": lambda p, q, row: dist.Bernoulli(0.5 * p + 0.5 * q),
    "scaled": lambda p, q, row: dist.Bernoulli(0.999 * p),
    "clamped": lambda p, q, row: dist.Bernoulli(p.clamp(max=0.99)),
    "branched on": lambda p, q, row: dist.Bernoulli(p if q > 0.5 else 1 - p),
    "as a float": lambda p, q, row: dist.Bernoulli(p.item()),
    "as logits": lambda p, q, row: dist.Bernoulli(logits=p),
    "row as logits": lambda p, q, row: dist.Categorical(logits=row),
    "slice": lambda p, q, row: dist.Categorical(row[:2]),
    "stack of two": lambda p, q, row: dist.Categorical(torch.stack([p, q])),
    "entry of a row": lambda p, q, row: dist.Bernoulli(row[0]),
    "repeated entry": lambda p, q, row: dist.Categorical(row[[0, 0, 1]]),
}


@pytest.mark.parametrize("name", NOT_CONJUGATE)
def test_a_prior_that_is_not_conjugate_is_refused_with_the_users_line(name):
    with pytest.raises(cb.ModelError, match=r"(?s)not conjugate.*test_tracing_priors.py\", line"):
        cb.MDPPrior.from_pyro(with_chance(NOT_CONJUGATE[name]), 3, 1)


def test_the_refusal_quotes_the_operation_and_its_line():
    with pytest.raises(cb.ModelError, match=r"(?s)`pow`.*p\*\*2"):
        cb.MDPPrior.from_pyro(with_chance(NOT_CONJUGATE["square"]), 3, 1)


def test_a_normal_unknown_is_refused():
    def model():
        pyro.sample("drift", dist.Normal(0.0, 1.0))

    with pytest.raises(cb.ModelError, match=r"(?s)'drift' is a Normal.*dist.Normal"):
        cb.MDPPrior.from_pyro(model, 2, 1)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, action: state + 1, r"step\(2, 0\) can return 3, which is not a state"),
        (lambda state, action: random.randrange(3), "random module"),
        (lambda state, action: [0, 1][state], r"step\(2, 0\) raised IndexError"),
        (lambda state, action: None, "can return None"),
    ],
)
def test_a_faulty_step_is_named(step, message):
    with pytest.raises(cb.ModelError, match=message):
        cb.MDPPrior.from_pyro(lambda: step, 3, 1)


def test_a_step_that_never_ends_is_refused():
    def step(state, action):
        tries = 0
        while pyro.sample(f"again{tries}", dist.Bernoulli(0.5)):
            tries += 1
        return 0

    with pytest.raises(cb.LimitError, match="draws in one step"):
        cb.MDPPrior.from_pyro(lambda: step, 1, 1)


def test_a_sample_shape_makes_several_draws():
    def model():
        odds = pyro.sample("odds", dist.Beta(1.0, 3.0), (2,))
        return lambda s, a: pyro.sample("c", dist.Bernoulli(odds[1]), sample_shape=(3,)).sum()

    found = cb.MDPPrior.from_pyro(model, 4, 1).mean_transitions()[0, 0]
    assert found == pytest.approx(stats.betabinom(3, 1, 3).pmf(range(4)))

    def program():
        pyro.deterministic("Y", pyro.sample("U", dist.Bernoulli(0.5), (3,)).sum())

    assert cb.SCM(program, cb.CausalDiagram.parse("U -> Y", ["U"])).evaluate("P(Y=3)") == 1 / 8


def test_a_value_that_a_handler_has_fixed_is_refused():
    def step(state, action):
        return pyro.sample("c", dist.Bernoulli(0.5))

    replayed = pyro.poutine.replay(step, pyro.poutine.trace(step).get_trace(0, 0))
    with pytest.raises(cb.ModelError, match="has fixed the value of site 'c'"):
        cb.MDPPrior.from_pyro(lambda: replayed, 2, 1)
