PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: setup.cfg requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[test]'
	$(BIN)/bids_app --compile
	touch $@

demo: install
	$(BIN)/bids_app --demo demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno lint
	$(BIN)/deno fmt --check
