"""Fit a design to a structural causal model: read one off it, or check one against it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import networkx as nx

from causalbrl.causal.mechanisms import Node
from causalbrl.causal.scm import SCM
from causalbrl.errors import ModelError, suggestion

if TYPE_CHECKING:
    from causalbrl.dtr.design import DTR


def read_design(
    scm: SCM,
    treatments: Sequence[str],
    outcome: str,
    outcome_range: tuple[float, float] | None,
    minimize: bool,
    clip: bool,
) -> dict[str, Any]:
    """The arguments of the DTR that a model implies."""
    _check_observed(scm, [*treatments, outcome])
    places = [scm.observed.index(name) for name in [*treatments, outcome]]
    if not treatments or places != sorted(set(places)):
        raise ModelError(
            "List each treatment once, in the order of the program, and before the outcome. "
            f"The program's order is {list(scm.observed)}."
        )
    stages = [
        (scm.observed[after + 1 : place], scm.observed[place])
        for after, place in zip([-1, *places], places[:-1], strict=False)
    ]
    covariates = [name for seen, _ in stages for name in seen]
    levels = {
        name: found for name, found in scm.levels.items() if name in [*covariates, *treatments]
    }
    for name in treatments:
        if name not in levels:
            raise ModelError(
                f"Treatment {name!r} is continuous. A treatment needs a list of values."
            )

    node = scm.mechanisms.nodes[outcome]
    if node.levels is not None:
        levels[outcome] = list(node.levels.labels)
    elif outcome_range is None and node.limits is not None and math.isfinite(sum(node.limits)):
        outcome_range = node.limits
    elif outcome_range is None:
        raise ModelError(
            f"The outcome {outcome!r} has no known limits. Give outcome_range=(low, high), with "
            "clip=True if it can fall outside them."
        )
    if outcome_range is not None and not clip:
        check_range(node, outcome_range)

    confounded = set().union(*scm.diagram.confounded_sets())
    return {
        "stages": stages,
        "outcome": outcome,
        "levels": levels,
        "outcome_range": outcome_range,
        "continuous": [name for name in covariates if name not in levels],
        "randomized": [name for name in treatments if name not in confounded],
        "minimize": minimize,
        "clip": clip,
    }


def check_range(node: Node, limits: Any) -> None:
    if node.names is None and node.limits is not None and len(limits) == 2:
        low, high = node.limits
        if low < limits[0] or high > limits[1]:
            raise ModelError(
                f"The outcome {node.name!r} ranges over [{low:g}, {high:g}] in the model, beyond "
                f"{tuple(limits)}. Widen outcome_range=, or pass clip=True to say it is clipped."
            )


def check_against(dtr: "DTR", scm: SCM) -> "DTR":
    """The design with the model's levels filled in, if the model can follow it."""
    _check_observed(scm, dtr.variables)
    for stage, treatment in enumerate(dtr.treatments):
        later = nx.descendants(scm.diagram.graph, treatment)
        for name in dtr.seen_before(treatment):
            if name in later:
                raise ModelError(
                    f"Stage {stage + 1} sees {name!r} before it gives {treatment!r}, but in the "
                    f"model {treatment!r} affects {name!r}."
                )
    found = scm.levels
    if scm.mechanisms.nodes[dtr.outcome].names is None:
        found.pop(dtr.outcome, None)
    return dtr.with_levels(found)


def _check_observed(scm: SCM, names: Sequence[str]) -> None:
    if not isinstance(scm, SCM):
        raise ModelError(f"This needs a cb.SCM, not {type(scm).__name__}.")
    for name in names:
        if name not in scm.observed:
            raise ModelError(
                f"{name!r} is not observed in the model. {suggestion(name, scm.observed)}"
            )
