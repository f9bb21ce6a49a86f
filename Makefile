PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c deploy/constraints.txt
# Most tests wait for servers, so two at a time take little more than half as long.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: demo quick test lint bench bench-gpu lexicons lock schemas

demo: .venv/base.installed
	@exec $(BIN)/emostream demo

quick: .venv/dev.installed
	$(PYTEST) -m "not slow" $(PYTEST_FLAGS)

test: .venv/dev.installed
	$(PYTEST) $(PYTEST_FLAGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks.speed --data $(or $(DATA),$(error set DATA: see docs/benchmarks.md))

bench-gpu: .venv/dev.installed
	$(BIN)/python -m benchmarks.gpu --data $(or $(DATA),$(error set DATA: see docs/benchmarks.md))

# NLTK's data, which only the ELM baseline needs.
lexicons: .venv/dev.installed
	scripts/fetch-lexicons .venv

lock: .venv/dev.installed
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --quiet -o deploy/constraints.txt

schemas: .venv/dev.installed
	$(BIN)/python -m scripts.schemas docs/schemas

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "emostream needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv .venv

.venv/base.installed: pyproject.toml deploy/constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile -e .
	@touch $@

.venv/dev.installed: pyproject.toml deploy/constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[train,dev]'
	@touch $@ .venv/base.installed
