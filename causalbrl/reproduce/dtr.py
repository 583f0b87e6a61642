"""The experiments of Zhang and Bareinboim (2019), with our learners beside theirs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from causalbrl import plots
from causalbrl.causal.scm import SCM
from causalbrl.dtr.bounds import dtr_bounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.bayes import BayesDTR
from causalbrl.dtr.learners.psdtr import PSDTR, UniformDTR
from causalbrl.dtr.learners.ucdtr import UCDTR
from causalbrl.experiments.results import RegretResult
from causalbrl.experiments.running import known_world, run
from causalbrl.numerics import arguments

RECORDS, EPISODES, MODELS = 20_000, 10_000, 100
LEARNERS: dict[str, Callable[[DTR, Any], Any]] = {
    "uniform": lambda dtr, records: UniformDTR(dtr),
    "UC-DTR": lambda dtr, records: UCDTR(dtr),
    "UCc-DTR": lambda dtr, records: UCDTR(dtr, dtr_bounds(dtr, records)),
    "PSDTR, records pooled": lambda dtr, records: PSDTR(dtr, pooled=records),
    "PSDTR": lambda dtr, records: PSDTR(dtr),
    "BayesDTR, no records": lambda dtr, records: BayesDTR(dtr),
    "BayesDTR": BayesDTR,
}


def regrets(
    dtr: DTR,
    models: Iterable[SCM],
    learners: Iterable[str] = tuple(LEARNERS),
    records: int = RECORDS,
    episodes: int = EPISODES,
    checkpoints: Any = 50,
) -> dict[str, RegretResult]:
    """One trial in each model, from records of its own. All learners meet the same patients."""
    trials: dict[str, list[RegretResult]] = {name: [] for name in learners}
    for seed, scm in enumerate(models):
        logged, world = scm.sample(records, seed), known_world(scm)
        for name, own in trials.items():
            learner = LEARNERS[name](dtr, logged)
            own.append(run(learner, world, episodes=episodes, seed=seed, checkpoints=checkpoints))
    return {name: _stacked(own) for name, own in trials.items()}


def _stacked(results: list[RegretResult]) -> RegretResult:
    parts = ("total_reward", "curve", "conflicts")
    joined: dict[str, Any] = {
        part: np.concatenate([getattr(r, part) for r in results]) for part in parts
    }
    return replace(results[0], **joined)


def redraw(folder: Path, trials: int | None = None) -> None:
    count = MODELS if trials is None else arguments.whole("--trials", trials, 2)
    random, cancer = (import_module(f"causalbrl.models.{n}") for n in ("random_dtr", "cancer"))
    results: dict[str, Mapping[str, RegretResult]] = {
        family: regrets(random.dtr(family), (random.scm(family, seed) for seed in range(count)))
        for family in ("binary", "strong", "ternary")
    }
    results["cancer"] = regrets(cancer.dtr(), [cancer.scm()] * count)

    print(f"Regret after {EPISODES:,} patients, given {RECORDS:,} confounded records: the mean and")
    print(
        f"95% margin over {count} fresh models of each family, or trials of our cancer simulator.\n"
    )
    print(f"{'':23}" + "".join(f"{name:>15}" for name in results))
    for learner in LEARNERS:
        cells = [own[learner] for own in results.values()]
        shown = [
            f"{cell.mean:,.0f} +/-{cell.confidence_interval()[1] - cell.mean:.0f}" for cell in cells
        ]
        print(f"{learner:23}" + "".join(f"{cell:>15}" for cell in shown))

    figure = Figure(figsize=(11, 8), layout="constrained")
    for ax, (name, own) in zip(figure.subplots(2, 2).flat, results.items(), strict=True):
        plots.curves(own, ax=ax).set(title=name, xlabel="patients", yscale="log")
        ax.legend([]).remove()  # one legend serves all four
    figure.legend(ax.lines, LEARNERS, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(folder / "regret.png", dpi=120)
    print(f"\nPlot: {folder / 'regret.png'}")
