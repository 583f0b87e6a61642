"""Learn a regime online, helped by records that would mislead if they were taken at face value."""

from importlib import import_module

from matplotlib.figure import Figure

from causalbrl import plots
from causalbrl.dtr.bounds import dtr_bounds
from causalbrl.dtr.design import DTR
from causalbrl.dtr.learners.bayes import BayesDTR
from causalbrl.dtr.learners.ucdtr import UCDTR
from causalbrl.experiments.running import run

TITLE = "Alcohol dependence (synthetic): learning a regime from confounded records"
RECORDS, EPISODES, TRIALS = 20_000, 20_000, 100


def show(figure: Figure) -> None:
    alcohol = import_module("causalbrl.models.alcohol")
    scm, dtr = alcohol.scm(), alcohol.dtr()
    records = scm.sample(RECORDS, seed=0)
    as_if_randomized = DTR(
        dtr.stages, dtr.outcome, dtr.levels, dtr.outcome_range, randomized=dtr.treatments
    )
    naive, best = dtr_bounds(as_if_randomized, records).safest(), scm.best_regime(dtr)
    naive_value, best_value = scm.value(naive), scm.value(best)
    print(
        f"Taken at face value, {RECORDS:,} records pick this. Its true value is {naive_value:.3f}."
    )
    print(f"{naive}\n\nThe best is this, with value {best_value:.3f}.\n{best}\n")

    learners = {
        "UC-DTR": UCDTR(dtr),
        "UCc-DTR": UCDTR(dtr, bounds=dtr_bounds(dtr, records)),
        "BayesDTR": BayesDTR(dtr, records),
    }
    results = {
        name: run(learner, scm, episodes=EPISODES, trials=TRIALS, seed=0)
        for name, learner in learners.items()
    }
    naive_regret = EPISODES * (best_value - naive_value)
    print(f"Regret after {EPISODES:,} patients, with a 95% interval from {TRIALS} trials")
    print(f"  {'naive regime':14}{naive_regret:6,.0f}")
    for name, result in results.items():
        low, high = result.confidence_interval()
        print(f"  {name:14}{result.mean:6,.0f}  [{low:,.0f}, {high:,.0f}]")

    ax = plots.curves(results, ax=figure.subplots())
    ax.plot([0, EPISODES], [0, naive_regret], "-.", color=plots.style.GREY)
    labels = [
        "UC-DTR, with no records",
        "UCc-DTR, with bounds from the records",
        "BayesDTR, with the records",
    ]
    ax.legend(ax.lines, [*labels, "the regime that the records naively pick"], frameon=False)
    ax.set(xlabel="patients", ylim=(0, None))
