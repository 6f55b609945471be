PYTHON ?= python3
BIN := .venv/bin
FLOORS := .floors_cache
WITH_DATA := $(if $(DATA),--data $(DATA))

.PHONY: demo test lint bounds floors audit benchmarks docs

demo: .venv/has-core
	$(BIN)/hedgerow demo

test: .venv/has-test
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Numba's cache does not tell checked kernels from unchecked ones, so these have their own. They are compiled for a
# processor without extensions, which tries the plain form of each vector operation.
bounds: .venv/has-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=$(CURDIR)/.bounds_cache \
		$(BIN)/pytest -q -p no:cacheprovider tests/kernels tests/models/test_binning.py tests/models/test_trees.py tests/modelfile

# The built wheel, beside the oldest version that is declared of each dependency.
floors: .venv/bin/uv
	rm -rf $(FLOORS)
	$(BIN)/uv build -q --wheel -o $(FLOORS)/dist
	$(BIN)/uv venv -q --python $(BIN)/python $(FLOORS)/env
	$(BIN)/uv pip install -q --python $(FLOORS)/env --resolution lowest-direct -r pyproject.toml --extra dask
	$(BIN)/uv pip install -q --python $(FLOORS)/env $(FLOORS)/dist/*.whl
	cd $(FLOORS) && env/bin/python -I $(CURDIR)/.ci/smoke.py

docs: .venv/has-docs
	$(BIN)/mkdocs build -q
	@echo "Open site/index.html"

audit: .venv/has-test
	$(BIN)/python -m benchmarks.audit $(WITH_DATA)

benchmarks: .venv/has-benchmarks
	$(BIN)/python -m benchmarks.speed $(WITH_DATA)
	$(BIN)/python -m benchmarks.papers_speed
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.extremes
	$(BIN)/python -m benchmarks.agreement
	$(if $(DATA),for name in interval_speed efficiency intervals novelty pitfalls feed ordered tracking; \
		do $(BIN)/python -m benchmarks.$$name $(WITH_DATA); done)

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/bin/uv: | .venv/has-core
	$(BIN)/python -m pip install -q uv

.venv/has-%: .venv/has-core
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
