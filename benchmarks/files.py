"""Saved work against pickle, and plots against Matplotlib's time for the simplest one."""

import io
import pickle
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from causalbrl.models import chain, random_dtr
from matplotlib import pyplot

import causalbrl as cb
from benchmarks.solving import scattered
from benchmarks.timing import Comparison, beside, measure, seconds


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


def round_trip(name: str, thing, path: Path) -> Comparison:
    def ours() -> None:
        cb.save(thing, path)
        cb.load(path)

    def pickled() -> None:
        path.write_bytes(pickle.dumps(thing))
        pickle.loads(path.read_bytes())

    return beside(f"`save` and `load`, {name}", ours, "`pickle`, which checks nothing", pickled)


def saving(path: Path) -> Iterator[Comparison]:
    for states in 10, 20_000:
        world = scattered(states, 5)
        agent = cb.BOLT(cb.MDPPrior.sparse(world), world.rewards)
        yield round_trip(f"BOLT, {states:,} states", agent, path)
    for stages in 2, 6:
        records = random_dtr.scm(seed=0, stages=stages).sample(20_000, seed=0)
        learner = cb.BayesDTR(random_dtr.dtr(stages=stages), records)
        yield round_trip(f"`BayesDTR`, {stages} stages", learner, path)


def compare() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        yield from saving(Path(folder, "saved"))
    yield from plots()
