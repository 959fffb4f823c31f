PYTHON ?= python3
VENV ?= .venv
PLATFORM ?= amd
LEVEL ?= merge

.PHONY: render test lint docs benchmark install

render: install
	@$(VENV)/bin/pipegen render $(PLATFORM) --level $(LEVEL)

test: install
	$(VENV)/bin/pytest -n auto

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

docs: install
	$(VENV)/bin/python docs/generate.py

benchmark: install
	$(VENV)/bin/python benchmarks/run.py

install: $(VENV)/installed

# Set-up talks on stderr, so that `make render > pipeline.yml` holds only the pipeline.
$(VENV)/installed: pyproject.toml
	@echo "Installing pipegen into $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV) >&2
	@$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable '.[dev]' >&2
	@$(VENV)/bin/python -m compileall -q pipegen
	@touch $@
