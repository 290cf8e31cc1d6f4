PYTHON ?= python3
# `make test EXTRAS=dev,spark` also installs Spark and runs its tests.
EXTRAS ?= dev
BIN := .venv/bin
READY := .venv/.ready-$(EXTRAS)

.PHONY: run setup test lint lab notebooks reports bench lock

run: $(READY)
	$(BIN)/studies run

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[$(EXTRAS)]"
	touch $@

test: $(READY)
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab --config tools/jupyter_server_config.py

notebooks: $(READY)
	$(BIN)/python tools/refresh_notebooks.py $(ONLY)

reports: $(READY)
	$(BIN)/python tools/make_reports.py

bench: $(READY) .venv-peers/.ready
	$(BIN)/python -m benchmarks $(ONLY)

.venv-peers/.ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@

lock:
	uv pip compile pyproject.toml --universal --all-extras --python-version 3.11 --fork-strategy fewest \
		--no-header --no-annotate --quiet --output-file requirements.lock
