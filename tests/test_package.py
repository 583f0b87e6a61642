import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import causalbrl as cb
from causalbrl.cli import main

ROOT = Path(__file__).parents[1]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(cb.__path__, "causalbrl.")
    if not module.name.endswith("__main__")
]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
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
    assert doctest.testmod(module, globs={"cb": cb}, optionflags=FLAGS).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page, tmp_path, monkeypatch, capsys):
    """Each page's Python runs from the top, and prints any text block that directly follows it."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "manual"}
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists()
    for code, shown in re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", text, re.DOTALL):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed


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
