"""`causalbrl run` and `causalbrl sweep`: agents or learners, tried on a model."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any

from causalbrl import plots
from causalbrl.commands.model import Model, load_module
from causalbrl.commands.text import check_picture, lists, named, picture, print_json
from causalbrl.errors import CausalBRLError
from causalbrl.experiments.running import run
from causalbrl.experiments.sweeping import sweep
from causalbrl.numerics import arguments
from causalbrl.records.sheets import as_label


def run_agents(options: argparse.Namespace) -> None:
    model, makers, shared = _prepared(options)
    agents = {name: make() for name, make in makers.items()}
    model.check_settings_were_used()
    results = {name: run(agent, model.world, **shared) for name, agent in agents.items()}
    if options.json:
        summaries = [
            {
                "agent": name,
                "mean": result.mean,
                "confidence_interval": result.confidence_interval(),
                "trials": result.curve[:, -1].tolist(),
            }
            for name, result in results.items()
        ]
        print_json({"measure": next(iter(results.values())).measure, "results": summaries})
    else:
        width = max(map(len, results))
        print("\n".join(f"{name:{width}}  {result.summary}" for name, result in results.items()))
    if options.plot:
        with picture(options.plot, 7, 4.5) as (ax,):
            plots.curves(results, ax=ax)


def sweep_agents(options: argparse.Namespace) -> None:
    grid = {n: [*map(_or_default, values)] for n, values in lists("--grid", options.grid).items()}
    model, makers, shared = _prepared(options)
    for name in grid.keys() & model.settings.keys():
        raise CausalBRLError(f"{name!r} is both set and swept. Keep one.")
    takes = [inspect.signature(make).parameters for make in makers.values()]
    for name in grid.keys() - set().union(*takes):
        raise CausalBRLError(
            f"--grid sweeps agents' parameters, and none has {name!r}. For a setting of the model, "
            f"give one command for each --set {name}=VALUE."
        )
    first = {name: values[0] for name, values in grid.items()}
    for make in makers.values():
        make(**first)
    model.check_settings_were_used()
    table = sweep(makers, model.world, grid, checkpoint=options.checkpoint, **shared)
    if options.json:
        print_json({"measure": table.attrs["measure"], "results": table.to_dict("records")})
    else:
        print(f"Mean {table.attrs['measure']} with 95% intervals, and the gap to the first row:")
        print(table.to_string(index=False, na_rep="", float_format="{:.5g}".format))
    if options.plot:
        is_one_each = table[list(grid)].count(axis=1).max() <= 1
        with picture(options.plot, 7, 4.5) as (ax,):
            plots.sweep(table, *list(grid)[: None if is_one_each else 1], ax=ax)


def _or_default(value: Any) -> Any:
    return None if value == "None" else value


def _prepared(
    options: argparse.Namespace,
) -> tuple[Model, dict[str, Callable[..., Any]], dict[str, Any]]:
    check_picture(options.plot)
    settings = {n: _or_default(as_label(text)) for n, text in named("--set", options.set).items()}
    if options.prior is not None:
        settings["prior"] = options.prior
    records = arguments.whole("--records", options.records, 0)
    model = Model(load_module(options.model), settings, records, options.seed)
    makers = dict(map(model.maker, options.agent or ["BayesDTR" if model.is_causal else "BOLT"]))
    shared = {"trials": options.trials, "seed": options.seed, "workers": options.workers}
    model.world  # noqa: B018 (made now, so that its settings count as used)
    return model, makers, shared | {"episodes" if model.is_causal else "steps": options.length}
