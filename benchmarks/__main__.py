"""Run the named groups of benchmarks, or all of them, and print their tables in Markdown."""

import argparse
import importlib
import os
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import HEADER

GROUPS = "planning agents priors solving bounds records regimes learners files startup".split()  # noqa: SIM905
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
POOLS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"


def table(group: str) -> str:
    lines = [HEADER]
    print(f"\n## {group.title()}\n\n{HEADER}")
    for comparison in importlib.import_module(f"benchmarks.{group}").compare():
        print(comparison, flush=True)
        lines.append(str(comparison))
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=f"any of {', '.join(GROUPS)}")
    parser.add_argument("--write", action="store_true", help="put the tables in docs/benchmarks.md")
    options = parser.parse_args()
    for group in set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {group!r}")
    os.environ.update(dict.fromkeys(POOLS, "1"))
    for group in options.groups or GROUPS:
        with TemporaryDirectory() as kernels, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            os.environ["NUMBA_CACHE_DIR"] = kernels  # so that each group starts cold
            job = importlib.import_module("benchmarks.__main__").table
            rows = fresh.submit(job, group).result()
        if options.write:
            old = rf"(?ms)(^## {group.title()}\n.*?)(^\|[^\n]*\n)+"
            text = re.sub(old, lambda found, rows=rows: found[1] + rows, PAGE.read_text(), count=1)
            PAGE.write_text(text)


if __name__ == "__main__":
    main()
