import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from causalbrl.models import random_dtr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import causalbrl as cb

BOW = cb.CausalDiagram.parse("X -> Y, U -> X, U -> Y", latent=["U"])


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from(list(random_dtr.FAMILIES)))
def test_discrete_models_are_evaluated_exactly(seed, family):
    scm, t = random_dtr.scm(family, seed), random_dtr.tables(family, seed)
    natural = np.einsum("u,ua,uax,uaxb,uaxbz,uaxbzy->axbzy", *t.values())
    first_set = np.einsum("u,ua,uaxb,uaxbz,uaxbzy->axbzy", *(t[v] for v in t if v != "X1"))
    expected = {
        "P(Y=1 | X1=1)": natural[:, 1, ..., 1].sum() / natural[:, 1].sum(),
        "E(Y | do(X1=1))": first_set[:, 1, ..., 1].sum(),
        "P(Y=1, X2=0 | do(X1=0), S2=1)": first_set[:, 0, 1, 0, 1].sum() / first_set[:, 0, 1].sum(),
        "P(Y[X1=1]=0) / P(S1>0) - 1": first_set[:, 1, ..., 0].sum() / natural[1:].sum() - 1,
    }
    for query, value in expected.items():
        assert scm.evaluate(query) == pytest.approx(value)
        assert scm.evaluate(query).exact


def test_samples_follow_the_model_and_hide_the_latent():
    scm, t = random_dtr.scm("binary", 3), random_dtr.tables("binary", 3)
    records = scm.sample(40_000, seed=0)
    assert list(records) == ["S1", "X1", "S2", "X2", "Y"]
    assert records.equals(scm.sample(40_000, seed=0))
    seen = np.bincount(records.to_numpy() @ 2 ** np.arange(4, -1, -1), minlength=32)
    law = np.einsum("u,ua,uax,uaxb,uaxbz,uaxbzy->axbzy", *t.values()).ravel()
    assert stats.chisquare(seen, law * 40_000).pvalue > 0.01


def logistic():
    u = pyro.sample("U", dist.Normal(0.0, 1.0))
    x = pyro.sample("X", dist.Bernoulli(logits=2 * u))
    pyro.sample("Y", dist.Bernoulli(logits=x - u))


def thresholds():
    u = pyro.sample("U", dist.Normal(0.0, 1.0))
    x = pyro.deterministic("X", (u > 0.3).float())
    pyro.sample("Y", dist.Normal(2 * x + u if u < 1 else 2 * x, 0.5))


def normal_mean(function):
    return integrate.quad(lambda u: function(u) * stats.norm.pdf(u), -9, 9, points=[0.3, 1])[0]


@pytest.mark.parametrize(
    ("program", "query", "function"),
    [
        (logistic, "P(Y=1 | do(X=1))", lambda u: special.expit(1 - u)),
        (logistic, "P(Y=1 | X=1)", lambda u: 2 * special.expit(2 * u) * special.expit(1 - u)),
        (thresholds, "E(Y | do(X=1))", lambda u: 2 + u * (u < 1)),
        (thresholds, "E(Y)", lambda u: 2 * (u > 0.3) + u * (u < 1)),
        (thresholds, "P(Y > 2 | do(X=1))", lambda u: stats.norm.cdf(2 * u * (u < 1))),
    ],
)
def test_a_continuous_confounder_is_integrated_to_within_the_stated_error(program, query, function):
    value = cb.SCM(program, BOW).evaluate(query)
    assert abs(value - normal_mean(function)) <= value.error < 0.004


def test_a_count_outcome_runs_in_batches():
    def program():
        u = pyro.sample("U", dist.Gamma(2.0, 2.0))
        x = pyro.sample("X", dist.Bernoulli(logits=u))
        pyro.sample("Y", dist.Poisson(u * (1 + 2 * x)))

    value = cb.SCM(program, BOW).evaluate("E(Y | do(X=1))")
    assert abs(value - 3) <= value.error < 0.06


def test_levels_name_the_values():
    scm = cb.SCM(logistic, BOW, levels={"X": ["placebo", "drug"]})
    assert set(scm.sample(50, seed=0).X) == {"placebo", "drug"}
    assert set(scm.sample(50, seed=0, do={"X": "drug"}).X) == {"drug"}
    assert scm.evaluate("P(Y=1 | do(X=placebo))") == pytest.approx(0.5, abs=1e-3)
    with pytest.raises(cb.DataError, match="Did you mean 'drug'"):
        scm.evaluate("P(Y=1 | do(X=drgu))")


@pytest.mark.parametrize(
    "chance",
    [
        lambda z, x: 0.1 + 0.5 * z,
        lambda z, x: 0.9 if z else 0.1,
        lambda z, x: [0.2, 0.3][int(z.item())],
        lambda z, x: 0.5 + 0.001 * z * x,
    ],
)
def test_an_edge_that_the_diagram_lacks_is_found(chance):
    def program():
        z = pyro.sample("Z", dist.Bernoulli(0.001))
        x = pyro.sample("X", dist.Bernoulli(0.5 * z))
        pyro.sample("Y", dist.Bernoulli(chance(z, x)))

    with pytest.raises(cb.ModelError, match=r"(?s)no edge Z -> Y.*test_scm.py"):
        cb.SCM(program, cb.CausalDiagram.parse("Z -> X -> Y"))


def test_an_undeclared_confounder_is_found():
    with pytest.raises(cb.ModelError, match="'U' affects both 'X' and 'Y'"):
        cb.SCM(logistic, cb.CausalDiagram.parse("X -> Y"))


def test_a_deterministic_node_whose_value_is_dropped_is_refused():
    def program():
        x = pyro.sample("U", dist.Bernoulli(0.5))
        pyro.deterministic("X", x)
        pyro.sample("Y", dist.Bernoulli(0.5 * x))

    with pytest.raises(cb.ModelError, match="No child of 'X' responds"):
        cb.SCM(program, BOW)


def test_randomness_outside_a_site_is_refused():
    def program():
        pyro.sample("X", dist.Bernoulli(torch.rand(())))

    with pytest.raises(cb.ModelError, match="from torch directly"):
        cb.SCM(program, cb.CausalDiagram.parse("X"))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P(Y=1 | do(x=1))", "no variable 'x'. Did you mean 'X'"),
        ("P(Y=2)", "'2' is not a value of Y"),
        ("P(Y=1 | do(X=1)", "character 16: it ends too soon"),
        ("P(Y=1 | X=1, X=0)", "cannot happen"),
        ("P(Y[X=1]=1, Y[X=0]=0)", "coupled"),
        ("__import__('os')", "character 1"),
    ],
)
def test_a_bad_query_is_refused(query, message):
    with pytest.raises(cb.CausalBRLError, match=message):
        cb.SCM(logistic, BOW).evaluate(query)


def with_declared_noise():
    u = pyro.sample("U", dist.Categorical(torch.tensor([0.1, 0.2, 0.3, 0.4])))
    x = pyro.sample("X", dist.Bernoulli(0.2 + 0.2 * u))
    pyro.deterministic("Y", torch.tensor([[0, 0], [1, 0], [0, 1], [1, 1]])[u, x.long()])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("P(Y[X=1]=1, Y[X=0]=0)", 0.3),
        ("P(Y[X=1] < Y[X=0])", 0.2),
        ("P(Y[X=1] > Y)", 0.3 * 0.4),
        (cb.queries.necessity("X", "Y"), 0.3 * 0.6 / (0.3 * 0.6 + 0.4 * 0.8)),
        (cb.queries.effect_on_treated("X", "Y"), (0.3 * 0.6 - 0.2 * 0.4) / 0.6),
    ],
)
def test_declared_noise_settles_counterfactuals(query, expected):
    assert cb.SCM(with_declared_noise, BOW).evaluate(query) == pytest.approx(expected)


def test_a_query_that_draws_each_variable_once_needs_no_coupling():
    def program():
        x = pyro.sample("X", dist.Bernoulli(0.5))
        pyro.sample("idle", dist.Normal(x, 1.0))
        m = pyro.sample("M", dist.Bernoulli(0.2 + 0.5 * x))
        pyro.sample("Y", dist.Normal(3 * x + 2 * m, 1.0))

    scm = cb.SCM(program, cb.CausalDiagram.parse("X -> M -> Y, X -> Y, X -> idle"))
    assert scm.evaluate(cb.queries.natural_direct_effect("X", "M", "Y")) == pytest.approx(3)
    assert scm.evaluate(cb.queries.natural_indirect_effect("X", "M", "Y")) == pytest.approx(1)
    on_untreated = cb.SCM(logistic, BOW).evaluate("P(Y[X=1]=1 | X=0)")
    expected = normal_mean(lambda u: 2 * special.expit(-2 * u) * special.expit(1 - u))
    assert abs(on_untreated - expected) <= on_untreated.error
