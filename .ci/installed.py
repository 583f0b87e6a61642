"""Checks an installed copy of the package against the checkout. `.ci/wheel` runs it."""

import importlib
import pkgutil
import sys
from importlib import metadata
from pathlib import Path

import causalbrl as cb
from causalbrl import models

ROOT, INSTALLED = Path(__file__).parents[1], Path(cb.__file__).parent


def sources(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.py")}


assert INSTALLED.is_relative_to(sys.prefix), INSTALLED
assert (INSTALLED / "py.typed").exists()
assert metadata.version("causalbrl") == cb.__version__

top_level = {path.parts[0] for path in metadata.files("causalbrl")} - {".."}  # ".." is the command
assert top_level == {"causalbrl", f"causalbrl-{cb.__version__}.dist-info"}, top_level
expected = sources(ROOT / "causalbrl") | {"models" / path for path in sources(ROOT / "models")}
assert sources(INSTALLED) == expected, sources(INSTALLED) ^ expected

for name in cb.__all__:
    getattr(cb, name)
for found in pkgutil.iter_modules(models.__path__, "causalbrl.models."):
    model = importlib.import_module(found.name)
    if hasattr(model, "world"):
        assert cb.solve(model.world()).values.size > 1
    else:
        scm = model.scm("binary", seed=0) if found.name.endswith("random_dtr") else model.scm()
        assert len(scm.sample(10, seed=0)) == 10
for table in cb.datasets.calgb8923(), cb.datasets.vitamin_a(), cb.datasets.cholestyramine():
    assert table["n"].sum() > 300
