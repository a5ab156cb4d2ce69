PYTHON ?= python3
BIN := .venv/bin
# Container images often set it, and then each process that a test starts compiles all it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint install constraints test-lowest

demo: .venv/installed
	$(BIN)/wattsplit demo $(ARGS)

install: .venv/installed
	$(BIN)/wattsplit compile

# Tests wait for servers a third of the time, so three workers fill two cores.
# Idle BLAS threads would spin on them.
test test-lowest: export OPENBLAS_NUM_THREADS := 1
test: .venv/dev
	$(BIN)/wattsplit compile
	$(BIN)/pytest -n 3 $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Pins what is new in pyproject.toml. ARGS=--upgrade moves the other pins too.
constraints: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --extra old-cpu --python-version 3.11 \
		--python-platform linux --no-annotate --custom-compile-command 'make constraints' \
		--output-file constraints.txt $(ARGS)

# The tests, with each of the package's own dependencies at its lower bound.
test-lowest: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/lowest/kernels
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.11 .venv/lowest
	$(BIN)/uv pip compile --quiet pyproject.toml --extra nats --python .venv/lowest \
		--resolution lowest-direct --no-deps --output-file .venv/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest -c .venv/lowest/pins.txt --editable '.[dev]'
	.venv/lowest/bin/wattsplit compile
	.venv/lowest/bin/pytest $(or $(ARGS),-n 3)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
