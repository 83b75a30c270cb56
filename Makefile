PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint wheel

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/hotc-modal demo --out demo

test: install
	$(BIN)/python -m pytest

# Installs the built wheel outside the checkout, over the development environment's dependencies, and uses it there.
wheel: install
	$(BIN)/python tests/wheel_check.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
