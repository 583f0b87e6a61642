"""The `causalbrl` command: it runs what was asked, and keeps its errors short."""

import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from causalbrl.commands.options import parser
from causalbrl.errors import CausalBRLError

# Messages name Python's arguments. These are the same on the command line.
FLAGS = {
    "levels=": "--levels NAME=FIRST,SECOND",
    "outcome_range=": "--range NAME=LOW,HIGH",
    "ranges=": "--range NAME=LOW,HIGH",
    "missing='unknown'": "--missing unknown",
    "cb.binned": "--cut NAME=40,65 or --quantiles NAME=4",
    "latent=": "--latent NAME",
    "early_exit=": "--early-exit",
    "sheet=": "--sheet TITLE",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    module, _, function = options.command.partition(":")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            getattr(import_module(f"causalbrl.commands.{module}"), function)(options)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if options.traceback:
            raise
        return _report(error, getattr(options, "model", ""))
    return 0


def _report(error: Exception, model: str) -> int:
    """Status 2 is for what the user can put right."""
    if isinstance(error, CausalBRLError | OSError):
        flags = [flag for argument, flag in FLAGS.items() if argument in str(error)]
        _say(f"{error}" + f"\nOn the command line: {'; '.join(flags)}" * bool(flags))
        return 2
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename) == Path(model).resolve()]
    what = f"{type(error).__name__}: {error}"
    if own or isinstance(error, SyntaxError):
        _say(f"{model}, line {own[-1].lineno}: {what}" if own else what)
        return 2
    _say(f"{what}\nThis may be a fault of causalbrl. 'causalbrl --traceback ...' shows where.")
    return 1


def _say(message: str) -> None:
    print(f"causalbrl: {message}", file=sys.stderr)
