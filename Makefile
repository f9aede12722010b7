# Every target installs what it needs into .venv. Only Python 3.11, git and make are assumed.
PYTHON ?= $(shell python3.11 -V >/dev/null 2>&1 && echo python3.11 || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -qq -c constraints/current.txt
# Strict mode links each source file under its import name, so that mypy and editors resolve it.
EDITABLE := --config-settings editable_mode=strict -e
SOURCE_FOLDERS := $(shell find migrate rules -type d ! -name __pycache__)
LINKED := build/.linked
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile

.PHONY: demo test test-all lint install envs benchmark

# Migrate a copy of the example project, prove it, and run its own training script.
demo: $(LINKED)
	rm -rf build/demo
	$(BIN)/rnn-migrate examples/maze/project --out build/demo/project --verify --report build/demo/report
	$(BIN)/python tests/tool/on_local_cluster.py build/demo/project/train.py

# Tests that need a real old Ray are skipped until `make envs` has run.
test: install
	$(PYTEST)

test-all: install envs
	$(PYTEST) -m ""

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/.dev

envs:
	$(PYTHON) scripts/build_environments.py

benchmark: install envs
	$(BIN)/python benchmarks/rewrite.py
	$(BIN)/python benchmarks/training_step.py
	$(BIN)/python benchmarks/prove.py
	$(BIN)/python benchmarks/checkpoint.py

.venv/.verify: pyproject.toml constraints/current.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing Ray and TensorFlow, which takes a few minutes the first time."
	$(INSTALL) $(EDITABLE) '.[verify]'
	@touch $@

.venv/.dev: .venv/.verify | $(LINKED)
	$(INSTALL) $(EDITABLE) '.[verify,torch,dev]'
	@touch $@

# A source file that was added or removed changes its folder, and needs a new link.
$(LINKED): .venv/.verify $(SOURCE_FOLDERS)
	$(INSTALL) --no-deps $(EDITABLE) .
	@touch $@
