import io
from functools import partial
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from causalbrl.models import chain
from matplotlib import pyplot
from scipy import stats

import causalbrl as cb

AWKWARD = ["<b>", r"$\nonsense$", "=1+1", "_hidden"]
TABLE = {"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "n": [30, 10, 12, 48]}
ONE_STAGE = cb.DTR([([], "X")], "Y")


def words_in(ax):
    """The text that is really drawn. Mathematics would be drawn a glyph at a time."""
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(drawing := io.StringIO(), format="svg")
    return text_of(drawing.getvalue())


def text_of(markup):
    found, parser = [], HTMLParser()
    parser.handle_data = found.append
    parser.feed(markup)
    return "\n".join(found)


def awkward_limits(label):
    dtr = cb.DTR([([label], "X")], "Y")
    return cb.dtr_bounds(dtr, {label: [label] * 2, "X": [label, "other"], "Y": [1, 0]})


@pytest.mark.parametrize("label", AWKWARD)
def test_pictures_show_labels_as_typed(label):
    limits, prior = awkward_limits(label), chain.prior("tied")
    result = cb.run(cb.Exploit(prior, chain.reward), chain.world(), 5, trials=2)
    table = pd.DataFrame({"agent": label, "eta": [1, 2], "mean": 1.0, "low": 0.0, "high": 2.0})
    for ax in (
        cb.plots.forest({label: limits.value({"X": label})}),
        cb.plots.diagram(f'"{label}" -> Y'),
        cb.plots.tree(limits.safest()),
        cb.plots.tree({"X": label}, limits.dtr),
        cb.plots.posterior({label: prior}),
        cb.plots.curves({label: result}),
        cb.plots.sweep(table),
    ):
        assert label in words_in(ax)


@pytest.mark.parametrize("label", AWKWARD)
def test_notebook_tables_show_labels_as_typed(label):
    limits = awkward_limits(label)
    estimate = cb.estimate(limits.dtr, {label: [label] * 2, "X": [label] * 2, "Y": [1, 0]})
    for result in limits, limits.safest(), limits.value({"X": label}), estimate.value({"X": label}):
        html = result._repr_html_()
        assert "<b>" not in html
        assert "mathjax_ignore" in html
        assert label in text_of(html)


def test_answers_stack_into_a_table():
    limits = cb.dtr_bounds(ONE_STAGE, TABLE, "n")
    table = pd.concat([limits.value({"X": x}).to_frame(0.9) for x in (0, 1)])
    assert table[["lower", "upper"]].to_numpy() == pytest.approx(
        np.array([[0.1, 0.7], [0.48, 0.88]])
    )
    assert table["ci_lower"].iloc[1] == pytest.approx(stats.beta.ppf(0.05, 48, 53))


def test_a_forest_draws_bounds_estimates_and_infinite_ends_on_given_axes():
    never = TABLE | {"n": [30, 0, 12, 48]}
    answers = {
        "bounds": cb.dtr_bounds(ONE_STAGE, TABLE, "n").value({"X": 1}),
        "estimate": cb.estimate(ONE_STAGE, TABLE, weights="n").value({"X": 1}),
        "ratio": cb.bounds("P(Y[X=1]=1) / P(Y[X=0]=1)", "X -> Y, X <-> Y", never, "n"),
    }
    own = pyplot.subplots()[1]
    assert cb.plots.forest(answers, ax=own) is own
    drawn = [(line.get_marker(), *line.get_xdata()) for line in own.lines]
    assert ("None", pytest.approx(0.48), pytest.approx(0.88)) in drawn
    assert ("D", pytest.approx(0.8), pytest.approx(0.8)) in drawn
    assert [marker for marker, *_ in drawn].count(">") == 1


def test_a_sensitivity_curve_crosses_zero_at_the_tipping_point():
    limits = cb.dtr_bounds(ONE_STAGE, TABLE, "n", gamma=2)
    table = limits.sweep({"X": 1}, {"X": 0})
    ax = cb.plots.sensitivity(table)
    gammas, lower = next(own for own in ax.lines if own.get_label() == "lower bound").get_data()
    assert np.interp(0, lower[::-1], gammas[::-1]) == pytest.approx(
        limits.tipping_point({"X": 1}, {"X": 0})
    )
    assert len(table) == 6


def test_a_posterior_is_drawn_as_its_beta_density():
    after = chain.prior("tied").update([0, 1, 2], [0, 0, 0], [1, 2, 0])
    slip, height = cb.plots.posterior(after).lines[0].get_data()
    assert height == pytest.approx(12 * slip * (1 - slip) ** 2)


def test_a_large_site_asks_for_an_index():
    prior = cb.MDPPrior.flat(5, 2)
    with pytest.raises(cb.CausalBRLError, match="index="):
        cb.plots.posterior(prior)
    assert len(cb.plots.posterior(prior, index=(0, 1)).lines) == 5


def test_a_sweep_takes_labels_as_well_as_numbers():
    def agent(prior):
        return cb.BOLT(chain.prior(prior), chain.reward)

    level = partial(cb.Exploit, chain.prior("tied"), chain.reward)()
    grid = {"prior": ["tied", "semi"]}
    table = cb.sweep({"BOLT": agent, "Exploit": level}, chain.world(), grid, steps=20, trials=3)
    ax = cb.plots.sweep(table)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == grid["prior"]
    assert ax.lines[0].get_ydata().tolist() == table["mean"][:2].tolist()
    assert len({line.get_linestyle() for line in ax.lines}) == 2


def test_a_diagram_dashes_only_what_is_hidden():
    ax = cb.plots.diagram(cb.CausalDiagram.parse("Z -> X -> Y, X <-> Y, U -> Z", latent=["U"]))
    arrows = [text.arrow_patch for text in ax.texts if not text.get_text()]
    assert sorted(arrow.get_linestyle() == "-" for arrow in arrows) == [False, False, True, True]
    dashed = [
        t.get_text() for t in ax.texts if t.get_text() and t.get_bbox_patch().get_ls() == "--"
    ]
    assert dashed == ["U"]
