"""The `causalbrl` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from causalbrl import __version__
from causalbrl.errors import CausalBRLError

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


def _reproduce(options: argparse.Namespace) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    import_module(f"causalbrl.reproduce.{options.paper}").redraw(options.output, options.trials)


def _demo(options: argparse.Namespace) -> None:
    from causalbrl.demo.tour import tour

    tour(options.output)
