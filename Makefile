PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: setup demo test lint bench docs notebooks wheel

setup: .venv/installed

demo: setup
	$(BIN)/causalbrl demo

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy causalbrl
	$(BIN)/mypy models
	$(BIN)/lint-imports

bench: setup .venv/installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

docs: setup .venv/installed-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site . build/site

# Runs the tutorials, or those named in ONLY, and stores their outputs.
notebooks: setup
	$(BIN)/python tests/notebooks.py $(ONLY)

wheel: setup
	PYTHON=$(PYTHON) .ci/wheel

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("causalbrl needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	@touch $@

.venv/installed-%: .venv/installed
	$(PIP) --editable '.[$*]'
	@touch $@
