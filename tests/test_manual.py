"""The README, the manual and the tutorials run, and print what they show."""

import doctest
import json
import re
import shlex
from pathlib import Path

import nbformat
import pytest
from notebooks import TUTORIALS, executed, outputs

import causalbrl as cb
from causalbrl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(python|sh)\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
each_tutorial = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)


def run_commands(script):
    """Ours run. `make` would run this very test, so only its targets are checked."""
    for line in script.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["causalbrl", *arguments]:
                assert main(arguments) == 0, line
            case ["make", target]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
            case words:
                assert not words, f"No test would run this: {line}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page, tmp_path, monkeypatch, capsys):
    """Each page's code runs from the top, and prints any text block that directly follows it."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "manual"}
    assert set(re.findall(r"^```(.+)", text, re.MULTILINE)) <= {"python", "sh", "text"}
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists()
    for language, code, shown in BLOCK.findall(text):
        if language == "sh":
            run_commands(code)
        else:
            exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        if shown or language == "python":
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, printed, flags), printed


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert {ROOT / name for name in listed} == {*PAGES, *TUTORIALS} - {ROOT / "README.md"}


def numbers(notebook):
    texts = [
        output.get("text") or output.data["text/plain"]
        for output in outputs(notebook)
        if "image/png" not in output.get("data", {})
    ]
    return [float(number) for number in NUMBER.findall("\n".join(texts))]


@each_tutorial
def test_a_tutorial_runs_and_prints_what_it_has_stored(path):
    fresh, stored = executed(path), nbformat.read(path, as_version=4)
    assert [output.text for output in outputs(fresh) if output.get("name") == "stderr"] == []
    # Another processor may round otherwise, and so break a tie otherwise.
    assert numbers(fresh) == pytest.approx(numbers(stored), rel=0.05, abs=0.015)


@each_tutorial
def test_a_tutorial_is_small_and_clean_and_uses_only_public_names(path):
    notebook = nbformat.read(path, as_version=4)
    pictures = [output.get("data", {}).pop("image/png", None) for output in outputs(notebook)]
    assert any(pictures)
    assert path.stat().st_size < 250_000
    assert not re.search(r"stderr|site-packages|/(tmp|home|Users)/", json.dumps(notebook))
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert set(re.findall(r"\bcb\.(\w+)", code)) <= set(dir(cb))
    assert not re.search(r"\bcausalbrl\.(?!models\b)|from causalbrl import|\._[a-z]", code)
