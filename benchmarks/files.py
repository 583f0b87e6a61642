"""Plots written to files, against Matplotlib's time for the simplest one."""

import io
from collections.abc import Iterator
from functools import partial

from causalbrl.models import chain, random_dtr
from matplotlib import pyplot

import causalbrl as cb
from benchmarks.timing import Comparison, measure, seconds


def drawn(plot, *given) -> None:
    figure = plot(*given).figure
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def plots() -> Iterator[Comparison]:
    pyplot.switch_backend("agg")
    scm, dtr = random_dtr.scm(seed=0, stages=3), random_dtr.dtr(stages=3)
    limits, prior = cb.dtr_bounds(dtr, scm.sample(5000, seed=0)), chain.prior("semi")
    agent, trials = partial(cb.BOLT, prior, chain.reward), {"steps": 1000, "trials": 100}
    cases = {
        "diagram": [scm],
        "forest": [{"safest": limits.value(limits.safest())}],
        "tree": [limits.safest()],
        "posterior": [prior, "slip"],
        "curves": [{"BOLT": cb.run(agent(), chain.world(), **trials)}],
        "sweep": [cb.sweep({"BOLT": agent}, chain.world(), {"eta": [1, 3, 10]}, **trials), "eta"],
    }
    line = "one line in Matplotlib", seconds(partial(drawn, lambda: pyplot.plot([0, 1])[0]))
    for name, given in cases.items():
        ours = measure(partial(drawn, getattr(cb.plots, name), *given))
        yield Comparison(f"`plots.{name}`", ours, *line)


def compare() -> Iterator[Comparison]:
    yield from plots()
