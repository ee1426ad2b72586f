PYTHON ?= python3
BIN := .venv/bin

# The install compiles nothing, so each module must keep its bytecode when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lowest

demo: .venv/runnable
	$(BIN)/skysieve demo $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Proves the lower bounds in pyproject.toml. The test tools come second, so that they cannot raise one.
SMOKE := tests/system/test_unattended.py tests/system/test_old_homes.py tests/app/site/test_api.py \
	tests/app/site/test_every_form.py tests/app/upkeep/test_s3.py tests/ml/imaging tests/ml/test_machine.py \
	tests/ml/tracks/test_identifying.py
UV := .lowest/bin/uv pip
lowest: export VIRTUAL_ENV := $(CURDIR)/.lowest
lowest:
	$(PYTHON) -m venv --clear .lowest
	.lowest/bin/pip install --quiet --disable-pip-version-check uv
	$(UV) install --resolution lowest-direct -e '.[s3]'
	$(UV) freeze --exclude-editable > .lowest/installed.txt
	$(UV) install -c .lowest/installed.txt flask-cors hypothesis 'moto[s3]' pytest pytest-timeout requests
	.lowest/bin/pytest -k 'not postgresql' $(or $(ARGS),$(SMOKE))

INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt

# SkySieve alone, which is all that the demo needs.
.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	touch $@

# SkySieve with the client and the tools for tests.
.venv/installed: pyproject.toml client/pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) -e '.[dev]' -e client
	touch .venv/runnable $@
