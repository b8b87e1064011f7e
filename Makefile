PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo serve tf-serving test lint docs

demo: .venv/.installed-all
	$(BIN)/keras-st demo

saved_models/anycity: .venv/.installed-all
	$(BIN)/keras-st export anycity $@

serve: saved_models/anycity
	$(BIN)/keras-st serve saved_models

tf-serving: saved_models/anycity
	docker compose -f saved_models/compose.yaml up

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

.venv/.installed-%: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
