# Each target sets up what it needs in a local virtual environment. Only Python 3.15+ and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
LOCAL := granite-4.0-350m

.PHONY: demo demo-local test test-full lint bench bench-wide chaos fuzz

demo: .venv/.core
	@$(BIN)/python examples/demo.py

demo-local: .venv/.core
	@$(BIN)/python scripts/local_model.py $(BIN)/python examples/demo.py \
		anthropic:$(LOCAL) openai:$(LOCAL) openai-chat:$(LOCAL)

test: .venv/.dev
	$(BIN)/pytest -q -n 3 -m "not full"

# Set TOOLWIRE_TEST_DATA to the directory of recorded traffic and schemas to include the tests that read it.
test-full: .venv/.dev
	$(BIN)/python scripts/local_model.py $(BIN)/pytest -q -n 3 --dist loadgroup -m full

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without ARGS it also measures tool search, which needs TOOLWIRE_TEST_DATA, and code mode.
bench: .venv-bench/.peers
	.venv-bench/bin/python benchmarks/compare.py $(ARGS)
ifeq ($(ARGS),)
	.venv-bench/bin/python benchmarks/tool_search.py --embed
	.venv-bench/bin/python benchmarks/code_mode.py
endif

bench-wide: .venv/.dev
	$(BIN)/python benchmarks/wide.py $(ARGS)

chaos: .venv/.dev
	TOOLWIRE_CHAOS=long $(BIN)/pytest -q -n 2 tests/system/test_chaos.py tests/system/test_state_machine.py \
		tests/code_mode/test_code_chaos.py tests/temporal_runs/test_temporal_crashes.py

fuzz: .venv/.dev
	TOOLWIRE_FUZZ_SECONDS=180 $(BIN)/pytest -q -s -n 2 tests/system/test_fuzz.py

%/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "toolwire needs Python 3.15+: set PYTHON=")'
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/python

.venv/.core: pyproject.toml | .venv/bin/python
	$(BIN)/python $(PIP) -e .
	@touch $@

.venv/.dev: pyproject.toml | .venv/bin/python
	$(BIN)/python $(PIP) -e '.[dev]'
	@touch $@ .venv/.core

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt | .venv-bench/bin/python
	.venv-bench/bin/python $(PIP) -e . -r benchmarks/requirements.txt
	@touch $@
