import doctest
import importlib
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import causalbrl as cb
from causalbrl.cli import main

ROOT = Path(__file__).parents[1]
MODULES = [
    module.name
    for package in (cb, cb.models)
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    if not module.name.endswith("__main__")
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def test_heavy_libraries_load_only_when_needed():
    code = """
import sys, causalbrl as cb
assert not {"torch", "cvxpy", "numba", "pandas"} & set(sys.modules)
[getattr(cb, name) for name in cb.__all__]
cb.dtr_bounds(cb.DTR([([], "X")], "Y"), {"X": [0], "Y": [1]}).value({"X": 0})
print(*{"torch", "pyro", "cvxpy", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_a_new_process_finds_the_kernels_on_disk():
    cb.solve(cb.MDP([[[1.0]]], [[1.0]]))
    code = """
import causalbrl as cb
from causalbrl.mdp.fixed_point import _improve as sweep
cb.solve(cb.MDP([[[1.0]]], [[1.0]]))
print(len(sweep.stats.cache_hits), len(sweep.stats.cache_misses))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "0"]


@pytest.mark.parametrize(
    "name",
    [n for n in MODULES if ">>>" in Path(importlib.util.find_spec(n).origin).read_text("utf-8")],
)
def test_docstring_examples(name):
    module = importlib.import_module(name)
    assert (
        doctest.testmod(
            module,
            globs={"cb": cb} | (vars(module) if "brl.models." in name else {}),
            optionflags=FLAGS,
        ).failed
        == 0
    )


def test_every_public_name_has_an_example():
    public = {name: getattr(cb, name) for name in cb.__all__}
    for module in cb.datasets, cb.plots, cb.queries, cb.theory:
        public |= {
            f"{module.__name__}.{name}": function
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if not name.startswith("_") and function.__module__.startswith(module.__name__)
        }
    public |= {name: importlib.import_module(name) for name in MODULES if "brl.models." in name}
    assert [name for name, own in public.items() if ">>>" not in (own.__doc__ or "")] == []


def test_the_version_is_the_same_everywhere():
    for name, line in {
        "pyproject.toml": 'version = "{}"',
        "CITATION.cff": "version: {}",
        "CHANGELOG.md": "## {}",
    }.items():
        assert line.format(cb.__version__) in (ROOT / name).read_text("utf-8").splitlines()


def test_the_demo_prints_and_plots_each_part(tmp_path, capsys):
    assert main(["demo", "--output", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    for expected in "[0.2124, 0.5078]", "13 of 15 cells agree", "naive regime", "[0.3913, 0.7792]":
        assert expected in printed
    assert {path.stem for path in tmp_path.glob("*.png")} >= {"calgb", "chain", "alcohol", "lipids"}


def test_a_refusal_is_a_short_message_and_status_two(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["demo", "--output", str(tmp_path / "file")]) == 2
    assert capsys.readouterr().err.startswith("causalbrl: ")
