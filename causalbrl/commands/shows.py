"""`causalbrl demo` and `causalbrl reproduce`."""

import argparse
from importlib import import_module


def demo(options: argparse.Namespace) -> None:
    from causalbrl.demo.tour import tour

    tour(options.output)


def reproduce(options: argparse.Namespace) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    import_module(f"causalbrl.reproduce.{options.paper}").redraw(options.output, options.trials)
