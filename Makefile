PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo quick test pytest test-all chromium mcp2 lint ruff bench soak learn wire

demo: .venv/base
	$(BIN)/python scripts/demo.py

quick: ruff
	$(BIN)/pytest -q -n 2 -m 'not process'

test: $(READY)
	@$(MAKE) --no-print-directory -j 2 lint pytest

# Many tests wait on a timer or on a process, so more workers than cores finish sooner.
pytest: chromium mcp2
	$(BIN)/pytest -q -n 4

test-all: chromium mcp2
	scripts/test_all.sh

chromium: $(READY)
	@$(BIN)/python tests/browsers.py

# OpenEnv holds the `mcp` package at version 1, so the tests run version 2's client from here.
mcp2: .venv-mcp2/installed

.venv-mcp2/installed:
	$(PYTHON) -m venv .venv-mcp2
	.venv-mcp2/bin/pip install -q 'mcp>=2.4,<3'
	touch $@

lint: ruff
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

ruff: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

bench: $(READY)
	$(BIN)/python benchmarks/bench.py

learn: $(READY)
	$(BIN)/python scripts/self_play.py

soak: $(READY)
	$(BIN)/python benchmarks/soak.py

# Code from this compiler loads on every protobuf from 4.25 up; a newer one's does not.
wire:
	test -d .venv-wire || $(PYTHON) -m venv .venv-wire
	.venv-wire/bin/pip install -q 'grpcio-tools==1.62.*' 'setuptools<80'
	.venv-wire/bin/python -m grpc_tools.protoc -Iproto --python_out=runtime --pyi_out=runtime \
		proto/trialyard/_wire/*.proto

.venv/base: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

$(READY): .venv/base
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
