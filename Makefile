PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: setup demo test lint bench

setup: .venv/installed .venv/kernels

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

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("causalbrl needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	@touch $@

.venv/installed-bench: .venv/installed
	$(PIP) --editable '.[bench]'
	@touch $@

# Numba notices an edit to a kernel's own file, but not to the kernels that it calls.
.venv/kernels: $(shell grep -rl --include='*.py' -E '^@([a-z_]*kernel|[a-z_]*\.register)' causalbrl) | .venv/installed
	@find causalbrl -name '*.nb[ic]' -delete
	@touch $@
