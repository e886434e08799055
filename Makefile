PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# One worker more than cores, as the tests often wait for other processes.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadgroup
# OpenTimelineIO is built from source. Without this, its build takes whichever Python it finds first.
export CMAKE_ARGS ?= -DPYBIND11_FINDPYTHON=ON

.PHONY: install demo test test-all lint

install: .venv/tools-installed

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) .
	touch $@

.venv/tools-installed: pyproject.toml constraints.txt | .venv/bin/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

demo: .venv/installed
	$(BIN)/momentlab demo

test: install
	$(PYTEST) -m 'not slow'

test-all: install
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
