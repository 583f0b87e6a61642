"""`causalbrl bounds` and `causalbrl regimes`: an answer from a file."""

import argparse
from itertools import islice
from pathlib import Path
from typing import Any

from causalbrl.causal.answer import Answer
from causalbrl.commands.text import check_picture, lists, named, picture, print_json
from causalbrl.errors import CausalBRLError
from causalbrl.records.bins import binned
from causalbrl.records.frames import Sheet
from causalbrl.records.visits import visits

MOST_DRAWN_RULES = 60


def bound_query(options: argparse.Namespace) -> None:
    from causalbrl.causal.bounding.asking import bounds
    from causalbrl.causal.diagram import CausalDiagram

    check_picture(options.plot)
    is_text = any(sign in options.graph for sign in ("->", "<-", "{"))
    diagram = (CausalDiagram.parse if is_text else CausalDiagram.read)(
        options.graph, options.latent
    )
    records = _records(options)
    cuts = getattr(records, "cuts", None)
    trials = {
        tuple(_names(forced)): binned(Path(file), cuts) if cuts else Path(file)
        for forced, file in named("--experiment", options.experiment).items()
    }
    answer = bounds(
        options.query,
        diagram,
        records,
        options.weights,
        lists("--levels", options.levels),
        lists("--range", options.range),
        options.missing,
        options.assume,
        trials,
        time_limit=options.time_limit,
    )
    if options.json:
        print_json(_summary(answer))
    else:
        print(answer)
    if options.plot:
        from causalbrl import plots

        with picture(options.plot, 9, 2.2, 1.6) as (above, below):
            plots.diagram(diagram, above)
            plots.forest(answer, ax=below)


def bound_regimes(options: argparse.Namespace) -> None:
    from causalbrl.dtr.bounds import dtr_bounds
    from causalbrl.dtr.design import DTR

    check_picture(options.plot)
    if options.save and options.save.exists() and options.save.samefile(options.file):
        raise CausalBRLError(f"--save would overwrite the records, {options.file}.")
    stages = [stage.rpartition(":") for stage in options.stage]
    ranges = lists("--range", options.range)
    for name in ranges.keys() - {options.outcome}:
        raise CausalBRLError(f"--range is for the outcome, {options.outcome}, and not for {name}.")
    dtr = DTR(
        [(_names(seen), given.strip()) for seen, _, given in stages],
        options.outcome,
        lists("--levels", options.levels),
        ranges.get(options.outcome),
        randomized=options.randomized,
        minimize=options.minimize,
        early_exit=options.early_exit,
    )
    limits = dtr_bounds(
        dtr,
        _records(options),
        options.weights,
        options.missing,
        gamma=options.gamma,
        cluster=options.cluster,
    )
    safest = limits.safest()
    value, gain = limits.value(safest), limits.compare(safest)
    if options.save:
        from causalbrl.saving.kinds import save

        save(safest, options.save)
    if options.json:
        rules = [rule.dropna().to_dict() for _, rule in safest.to_frame().iterrows()]
        print_json(
            {"safest": rules, **_summary(value), "gain_over_current_practice": _summary(gain)}
        )
    else:
        print(f"The regime with the best worst case. {safest}\n\n{value}\n\n{gain}")
    if options.plot:
        from causalbrl import plots

        rules_drawn = len(list(islice(safest.rules(), MOST_DRAWN_RULES + 1)))
        heights = [0.4 + 0.36 * rules_drawn] * (rules_drawn <= MOST_DRAWN_RULES)
        with picture(options.plot, max(9, 4.5 * len(stages)), *heights, 2.0) as (*above, below):
            for ax in above:
                plots.tree(safest, ax=ax)
            plots.forest({"safest regime": value, "minus current practice": gain}, ax=below)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _records(options: argparse.Namespace) -> Any:
    records = options.file if options.sheet is None else Sheet(options.file, options.sheet)
    if (options.patient is None) != (options.visit is None):
        raise CausalBRLError("A file with one row a visit needs both --patient and --visit.")
    if options.visit is not None:
        records = visits(records, options.patient, options.visit)
    if options.cut or options.quantiles:
        quantiles = {
            name: given[0] if len(given) == 1 and isinstance(given[0], int) else given
            for name, given in lists("--quantiles", options.quantiles).items()
        }
        records = binned(records, lists("--cut", options.cut), quantiles, options.weights)
    return records


def _summary(answer: Answer) -> dict[str, Any]:
    has_interval = not isinstance(answer.evidence, str)
    return {
        "lower": answer.lower,
        "upper": answer.upper,
        "sharp": answer.sharp,
        "confidence_interval": answer.confidence_interval() if has_interval else None,
        "question": answer.question,
        "method": answer.method,
        "formula": answer.formula,
        "misfit": answer.misfit,
        "thinnest_cell": answer.thinnest_cell,
    }
