"""Run the named groups of benchmarks, or all of them, and print a Markdown table."""

import argparse
import importlib

GROUPS = ("planning", "solving", "bounds", "regimes", "decisions", "startup")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=f"any of {', '.join(GROUPS)}")
    groups = parser.parse_args().groups or GROUPS
    for group in set(groups) - set(GROUPS):
        parser.error(f"there is no group {group!r}")
    print("| Job | Ours | Peer | Peer's time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for group in groups:
        for comparison in importlib.import_module(f"benchmarks.{group}").compare():
            print(comparison, flush=True)


if __name__ == "__main__":
    main()
