PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test test-all chromium lint bench soak learn wire

demo: .venv/base
	$(BIN)/python scripts/demo.py

# Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the package anew.
test: lint chromium
	$(BIN)/python -m compileall -q -x _template runtime
	$(BIN)/pytest -q -n 2 --dist worksteal

test-all: chromium
	scripts/test_all.sh

chromium:
	@sh scripts/need-chromium.sh

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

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
