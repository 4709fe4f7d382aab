PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo bench gpu

test: .venv/dev
	$(BIN)/pytest -q -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: .venv/base
	$(BIN)/python examples/sgemm.py

bench: .venv/bench
	$(BIN)/python -m benchmarks.cpu

gpu: .venv/dev
	$(BIN)/pytest -q -rs tests/gpu
	$(BIN)/python -m benchmarks.gpu

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: .venv/%: .venv/base
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
