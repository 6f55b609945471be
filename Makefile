PYTHON ?= python3
BIN := .venv/bin
WITH_DATA := $(if $(DATA),--data $(DATA))

.PHONY: demo test lint audit benchmarks

demo: .venv/has-core
	$(BIN)/hedgerow demo

test: .venv/has-test
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

audit: .venv/has-test
	$(BIN)/python -m benchmarks.audit $(WITH_DATA)

benchmarks: .venv/has-benchmarks
	$(BIN)/python -m benchmarks.speed $(WITH_DATA)
	$(BIN)/python -m benchmarks.papers_speed
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.extremes
	$(BIN)/python -m benchmarks.agreement
	$(if $(DATA),for name in efficiency pitfalls feed ordered tracking; do $(BIN)/python -m benchmarks.$$name $(WITH_DATA); done)

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
