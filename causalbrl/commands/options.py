"""The commands' options and help. Nothing heavy is imported, so that --help is instant."""

import argparse
from pathlib import Path
from typing import Any

from causalbrl import __version__

PAPERS = ("bolt", "dtr")  # each is a module of causalbrl.reproduce, with a function `redraw`

_BOUNDS = """examples:
  causalbrl bounds trial.csv --graph "Z -> X -> Y, X <-> Y" --query "P(Y=1 | do(X=1))"
  causalbrl bounds counts.xlsx --weights n --graph study.dagitty --cut age=40,65 \\
      --query "E(Y[X=drug]) - E(Y[X=none])" --assume "Y[X=drug] >= Y[X=none]" --json"""
_REGIMES = """examples:
  causalbrl regimes trial.csv --stage age,sex:X1 --stage response:X2 --outcome Y
  causalbrl regimes visits.csv --patient id --visit week --outcome alive --gamma 1.5 \\
      --stage sex:drug_1 --stage response_2:drug_2 --plot safest.png"""
_MODEL = """A model is a name from the zoo, such as chain, river_swim or alcohol, or a .py file
that defines either
  world(), prior() and reward(state, action, next_state), to run agents on; or
  scm() and dtr(), to run learners on.

"""
_RUN = """examples:
  causalbrl run chain --prior semi --agent BOLT --agent BEB --set eta=7 --plot reward.png
  causalbrl run alcohol --agent BayesDTR --agent UCDTR --episodes 10000
  causalbrl run my_model.py --agent PSRL --json"""
_SWEEP = """examples:
  causalbrl sweep chain --prior full --agent BOLT --agent BEB --grid eta=1,7,50 --grid beta=1,7,50
  causalbrl sweep chain --grid prior=tied,semi,full --set slip=0.3"""


def parser() -> argparse.ArgumentParser:
    """Each command sets `command` to the module and function that carry it out."""
    top = argparse.ArgumentParser(
        prog="causalbrl",
        description="Decide well when the dynamics are unknown and the records are confounded.",
        epilog="'causalbrl COMMAND --help' gives a command's options, with examples.",
    )
    top.add_argument("--version", action="version", version=f"causalbrl {__version__}")
    top.add_argument("--traceback", action="store_true", help="show where an error arose")
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for add in _add_bounds, _add_regimes, _add_run, _add_sweep, _add_demo, _add_reproduce:
        add(commands)
    return top


def _command(commands: Any, name: str, does: str, summary: str, epilog: str) -> Any:
    own = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    own.set_defaults(command=does)
    return own


def _repeatable(group: Any, flag: str, metavar: str, meaning: str, **more: Any) -> None:
    group.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{meaning} (repeatable)", **more
    )


def _add_bounds(commands: Any) -> None:
    summary = "bound a causal query from a table"
    own = _command(commands, "bounds", "tables:bound_query", summary, _BOUNDS)
    own.add_argument(
        "--graph",
        required=True,
        help="edges, where <-> is a hidden common cause; or a DOT or dagitty file",
    )
    own.add_argument("--query", required=True, help='such as "E(Y[X=1]) - E(Y[X=0])"')
    _repeatable(own, "--latent", "NAME", "a variable of the graph that is not recorded")
    _repeatable(own, "--assume", "TEXT", 'an assumption, such as "Y[X=1] >= Y[X=0]"')
    _repeatable(own, "--experiment", "NAME=FILE", "records in which chance assigned a variable")
    own.add_argument(
        "--time-limit",
        type=float,
        default=30.0,
        metavar="SECONDS",
        help="after which the bounds are valid but may not be sharp (default: 30)",
    )
    _add_table(own)


def _add_regimes(commands: Any) -> None:
    summary = "find the treatment regime with the best worst case, from a table"
    own = _command(commands, "regimes", "tables:bound_regimes", summary, _REGIMES)
    meaning = "one for each stage, in order; a bare name is a treatment with nothing seen"
    _repeatable(own, "--stage", "SEEN:TREATMENT", meaning, required=True)
    own.add_argument("--outcome", required=True, metavar="NAME", help="higher is better")
    own.add_argument("--minimize", action="store_true", help="a lower outcome is better")
    _repeatable(own, "--randomized", "NAME", "a treatment that was assigned by chance")
    own.add_argument(
        "--gamma", type=float, help="the most that hidden causes change a treatment's odds by"
    )
    meaning = "keep the safest regime in a file, for cb.load"
    own.add_argument("--save", type=Path, metavar="FILE", help=meaning)
    own.add_argument("--cluster", metavar="NAME", help="a column that ties repeated rows together")
    own.add_argument(
        "--early-exit", action="store_true", help="a course may end before its last stage"
    )
    _add_table(own)


def _add_table(own: Any) -> None:
    own.add_argument("file", type=Path, help="CSV, TSV, Excel, Stata or Parquet")
    table = own.add_argument_group("the table")
    table.add_argument("--weights", metavar="NAME", help="a column of counts")
    table.add_argument("--sheet", metavar="TITLE", help="which sheet of a workbook")
    table.add_argument("--patient", metavar="NAME", help="with one row a visit: whose it is")
    table.add_argument("--visit", metavar="NAME", help="and which; X at visit 2 is then X_2")
    _repeatable(table, "--levels", "NAME=A,B", "all of a variable's values, from low to high")
    _repeatable(table, "--range", "NAME=LOW,HIGH", "a numeric outcome's limits")
    _repeatable(table, "--cut", "NAME=40,65", "bin a number at these points")
    _repeatable(table, "--quantiles", "NAME=4", "bin it into so many parts, or at shares: 0.1,0.9")
    table.add_argument(
        "--missing",
        choices=("refuse", "unknown"),
        default="refuse",
        help="'unknown' lets a missing outcome widen the answer",
    )
    _add_output(own)


def _add_output(own: Any) -> None:
    output = own.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument("--plot", type=Path, metavar="FILE", help="draw it, as PNG, PDF or SVG")


def _add_run(commands: Any) -> None:
    summary = "try agents or learners on a model"
    _add_trials(_command(commands, "run", "trials:run_agents", summary, _MODEL + _RUN))


def _add_sweep(commands: Any) -> None:
    summary = "try them over a grid of settings, on the same random numbers"
    own = _command(commands, "sweep", "trials:sweep_agents", summary, _MODEL + _SWEEP)
    _repeatable(own, "--grid", "NAME=A,B", "values of an agent's parameter", required=True)
    meaning = "keep each finished row there, so that the same command resumes"
    own.add_argument("--checkpoint", type=Path, metavar="FOLDER", help=meaning)
    _add_trials(own)


def _add_trials(own: Any) -> None:
    own.add_argument("model", help="a name from the zoo, or a .py file")
    meaning = "such as BOLT (the default), PSRL or BayesDTR, or a class in the file"
    _repeatable(own, "--agent", "NAME", meaning)
    own.add_argument("--prior", metavar="NAME", help="use prior(NAME) or NAME_prior()")
    _repeatable(own, "--set", "NAME=VALUE", "a parameter of an agent or of the model")
    counts = [
        (["--steps", "--episodes"], "length", 1000, "in each trial"),
        (["--trials"], "trials", 100, "how many"),
        (["--records"], "records", 20_000, "confounded records for a learner to start from"),
        (["--seed"], "seed", 0, "of all random numbers"),
    ]
    for flags, name, default, meaning in counts:
        shown = f"{meaning} (default: {default:,})"
        own.add_argument(*flags, dest=name, type=int, default=default, metavar="N", help=shown)
    own.add_argument("--workers", type=int, metavar="N", help="threads (default: all cores)")
    _add_output(own)


def _add_demo(commands: Any) -> None:
    summary = "bound regimes on a real trial, redo the BOLT paper's table, and learn a regime"
    own = _command(commands, "demo", "shows:demo", summary, "example:\n  causalbrl demo")
    _add_folder(own, "demo-output")


def _add_reproduce(commands: Any) -> None:
    summary = "redraw a paper's tables and figures, beside what it published"
    example = "example:\n  causalbrl reproduce bolt --trials 100"
    own = _command(commands, "reproduce", "shows:reproduce", summary, example)
    own.add_argument("paper", choices=PAPERS)
    _add_folder(own, "reproduce-output")
    own.add_argument(
        "--trials", type=int, metavar="N", help="for each point (default: as in the paper)"
    )


def _add_folder(own: Any, default: str) -> None:
    meaning = "where the plots go (default: %(default)s)"
    own.add_argument("--output", type=Path, default=Path(default), metavar="FOLDER", help=meaning)
