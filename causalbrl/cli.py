"""The `causalbrl` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from causalbrl import __version__
from causalbrl.errors import CausalBRLError

COMMANDS = "causalbrl.commands"  # loaded only when one runs, so that --help is instant
PAPERS = ("bolt", "dtr")  # each is a module of causalbrl.reproduce, with a function `redraw`


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.command(options)
    except (CausalBRLError, OSError) as error:
        print(f"causalbrl: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="causalbrl",
        description="Decide well when the dynamics are unknown and the records are confounded.",
    )
    parser.add_argument("--version", action="version", version=f"causalbrl {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    _add_bounds(commands)
    _add_regimes(commands)
    summary = "bound regimes on a real trial, redo the BOLT paper's table, and learn a regime"
    demo = commands.add_parser("demo", help=summary, description=summary)
    demo.add_argument(
        "--output",
        type=Path,
        default=Path("demo-output"),
        metavar="FOLDER",
        help="where the plots go (default: %(default)s)",
    )
    demo.set_defaults(command=_demo)
    summary = "redraw a paper's tables and figures, beside what it published"
    reproduce = commands.add_parser("reproduce", help=summary, description=summary)
    reproduce.add_argument("paper", choices=PAPERS)
    reproduce.add_argument(
        "--output",
        type=Path,
        default=Path("reproduce-output"),
        metavar="FOLDER",
        help="where the plots go (default: %(default)s)",
    )
    reproduce.add_argument(
        "--trials", type=int, metavar="N", help="for each point (default: as in the paper)"
    )
    reproduce.set_defaults(command=_reproduce)
    return parser


def _add_bounds(commands: Any) -> None:
    example = 'bounds trial.csv --graph "Z -> X -> Y, X <-> Y" --query "P(Y=1 | do(X=1))"'
    parser = _file_command(commands, "bounds", "bound a causal query from a table", example)
    parser.add_argument("--graph", required=True, help="edges; <-> is a hidden common cause")
    parser.add_argument("--query", required=True, help='such as "E(Y[X=1]) - E(Y[X=0])"')
    _repeatable(parser, "--latent", "NAME", "a variable of the graph that is not recorded")
    _repeatable(parser, "--assume", "TEXT", 'an assumption, such as "Y[X=1] >= Y[X=0]"')
    parser.add_argument("--time-limit", type=float, default=30.0, metavar="SECONDS")
    _add_table_options(parser)
    parser.set_defaults(command=lambda options: import_module(COMMANDS).bound_query(options))


def _add_regimes(commands: Any) -> None:
    example = "regimes trial.csv --stage age,sex:X1 --stage response:X2 --outcome Y"
    parser = _file_command(commands, "regimes", "find the safest treatment regime", example)
    parser.add_argument(
        "--stage",
        action="append",
        required=True,
        metavar="SEEN:TREATMENT",
        help="one for each stage, in order; a bare name is a treatment with nothing seen",
    )
    parser.add_argument("--outcome", required=True, metavar="NAME")
    parser.add_argument("--minimize", action="store_true", help="a lower outcome is better")
    _repeatable(parser, "--randomized", "NAME", "a treatment that was assigned by chance")
    parser.add_argument(
        "--gamma", type=float, help="the most that hidden causes change its odds by"
    )
    parser.add_argument(
        "--cluster", metavar="NAME", help="a column that ties repeated rows together"
    )
    parser.add_argument(
        "--early-exit", action="store_true", help="a course may end before its last stage"
    )
    _add_table_options(parser)
    parser.set_defaults(command=lambda options: import_module(COMMANDS).bound_regimes(options))


def _file_command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"example:\n  causalbrl {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", type=Path, help="CSV, TSV, Excel, Stata or Parquet")
    return parser


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="NAME", help="a column of counts")
    _repeatable(parser, "--levels", "NAME=A,B", "all of a variable's values, from low to high")
    _repeatable(parser, "--range", "NAME=LOW,HIGH", "a numeric outcome's limits")
    parser.add_argument(
        "--missing",
        choices=("refuse", "unknown"),
        default="refuse",
        help="what a missing outcome means",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the answer, as PNG, PDF or SVG"
    )


def _repeatable(parser: argparse.ArgumentParser, flag: str, metavar: str, meaning: str) -> None:
    parser.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{meaning} (repeatable)"
    )


def _reproduce(options: argparse.Namespace) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    import_module(f"causalbrl.reproduce.{options.paper}").redraw(options.output, options.trials)


def _demo(options: argparse.Namespace) -> None:
    from causalbrl.demo.tour import tour

    tour(options.output)
