"""What `causalbrl bounds` and `causalbrl regimes` do with a file."""

import argparse
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from causalbrl.causal.answer import Answer
from causalbrl.errors import CausalBRLError
from causalbrl.records.sheets import as_label


def bound_query(options: argparse.Namespace) -> None:
    from causalbrl.causal.bounding.asking import bounds
    from causalbrl.causal.diagram import CausalDiagram

    answer = bounds(
        options.query,
        CausalDiagram.parse(options.graph, options.latent),
        options.file,
        options.weights,
        _lists("--levels", options.levels),
        _lists("--range", options.range),
        options.missing,
        options.assume,
        time_limit=options.time_limit,
    )
    print(json.dumps(_summary(answer)) if options.json else answer)
    _plot({options.query: answer}, options.plot)


def bound_regimes(options: argparse.Namespace) -> None:
    from causalbrl.dtr.bounds import dtr_bounds
    from causalbrl.dtr.design import DTR

    stages = [stage.rpartition(":") for stage in options.stage]
    ranges = _lists("--range", options.range)
    for name in ranges.keys() - {options.outcome}:
        raise CausalBRLError(f"--range is for the outcome, {options.outcome}, and not for {name}.")
    dtr = DTR(
        [
            ([name.strip() for name in seen.split(",") if name.strip()], given.strip())
            for seen, _, given in stages
        ],
        options.outcome,
        _lists("--levels", options.levels),
        ranges.get(options.outcome),
        randomized=options.randomized,
        minimize=options.minimize,
        early_exit=options.early_exit,
    )
    limits = dtr_bounds(
        dtr,
        options.file,
        options.weights,
        options.missing,
        gamma=options.gamma,
        cluster=options.cluster,
    )
    safest = limits.safest()
    value, gain = limits.value(safest), limits.compare(safest)
    if options.json:
        rules = [rule.dropna().to_dict() for _, rule in safest.to_frame().iterrows()]
        summary = {"safest": rules, **_summary(value), "gain_over_current_practice": _summary(gain)}
        print(json.dumps(summary, default=str))
    else:
        print(f"The regime with the best worst case. {safest}\n\n{value}\n\n{gain}")
    _plot({"safest regime": value, "its gain over current practice": gain}, options.plot)


def _lists(option: str, given: list[str]) -> dict[str, Any]:
    found = {}
    for name, sign, values in (text.partition("=") for text in given):
        if not sign:
            raise CausalBRLError(f"Write {option} as NAME=FIRST,SECOND, and not as {name!r}.")
        found[name.strip()] = [as_label(value.strip()) for value in values.split(",")]
    return found


def _summary(answer: Answer) -> dict[str, Any]:
    """JSON has no infinity, so an unbounded end is null."""
    interval = None if isinstance(answer.evidence, str) else answer.confidence_interval()
    lower, upper, *limits = (
        end if math.isfinite(end) else None
        for end in (answer.lower, answer.upper, *(interval or ()))
    )
    return {
        "lower": lower,
        "upper": upper,
        "sharp": answer.sharp,
        "confidence_interval": limits or None,
        "method": answer.method,
        "formula": answer.formula,
        "misfit": answer.misfit,
        "thinnest_cell": answer.thinnest_cell,
    }


def _plot(answers: Mapping[str, Answer], path: Path | None) -> None:
    if path is not None:
        from matplotlib.figure import Figure

        from causalbrl import plots

        figure = Figure(figsize=(9, 1.6 + 0.5 * len(answers)), layout="constrained")
        plots.forest(answers, ax=figure.subplots())
        try:
            figure.savefig(path, dpi=150)
        except ValueError as error:
            raise CausalBRLError(f"Cannot write {path}: {error}") from error
