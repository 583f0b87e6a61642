"""Bounds on the four regimes of a real two-stage trial."""

from collections.abc import Sequence
from itertools import product

from matplotlib.figure import Figure

from causalbrl import datasets, plots
from causalbrl.causal.answer import Answer
from causalbrl.demo.printing import print_answers
from causalbrl.dtr.bounds import dtr_bounds
from causalbrl.dtr.design import DTR

TITLE = "CALGB 8923: survival at one year under four regimes"


def regime_values(seen: Sequence[str], randomized: Sequence[str]) -> dict[str, Answer]:
    """Each regime gives its second arm to those for whom the last of `seen` is 1."""
    dtr = DTR([([], "induction"), (seen, "second")], "alive", randomized=randomized)
    limits = dtr_bounds(dtr, datasets.calgb8923(), weights="n")
    return {
        f"induction {first}, then {second}": limits.value(
            {"induction": first, "second": lambda h, arm=second: arm if h[seen[-1]] else "none"}
        )
        for first, second in product((1, 2), ("arm 0", "arm 1"))
    }


def show(figure: Figure) -> None:
    print(
        "Who was re-randomised was not left to chance, so only the second question has one answer."
    )
    questions = {
        "Second arm for everyone in remission": regime_values(["remission"], ["induction"]),
        "Second arm for those re-randomised": regime_values(
            ["remission", "rerandomized"], ["induction", "second"]
        ),
    }
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, (question, answers) in zip(axes, questions.items(), strict=True):
        print()
        print_answers(question, answers)
        plots.forest(answers, ax=ax).set(title=question, xlabel="share alive at one year")
