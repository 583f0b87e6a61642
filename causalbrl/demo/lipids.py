"""Bounds on one decision, in a real trial whose patients did not all take their medicine."""

from matplotlib.figure import Figure

from causalbrl import datasets, plots, queries
from causalbrl.causal.bounding.asking import bounds
from causalbrl.causal.diagram import CausalDiagram
from causalbrl.demo.printing import print_answers

TITLE = "Cholestyramine: the effect of a drug that patients chose whether to take"
BOW = "received -> improved, received <-> improved"
DIAGRAMS = {
    "ignoring the random assignment": BOW,
    "with it as an instrument": f"assigned -> received, {BOW}",
    "as if nothing confounded it": "received -> improved",
}


def show(figure: Figure) -> None:
    effect, records = queries.average_effect("received", "improved"), datasets.cholestyramine()
    answers = {
        name: bounds(effect, CausalDiagram.parse(diagram), records, "n")
        for name, diagram in DIAGRAMS.items()
    }
    print_answers("Rise in the share who improve", answers)
    plots.forest(answers, ax=figure.subplots()).set(xlabel="rise in the share who improve")
