PYTHON ?= python3
OUT ?= runs/quickstart
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install quickstart test test-slurm lint docs

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "cruxtune needs Python 3.11 or later. Name one: make PYTHON=python3.12"; exit 2; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: install
	$(BIN)/cruxtune run quickstart --out '$(OUT)'

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The tests start and stop a private cluster, which takes root and `tests/slurm/install.sh`.
test-slurm: install
	CRUXTUNE_FORBID_SKIPS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile tests/slurm

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The list of keys in docs/configuration.md, from the config's docstrings.
docs: install
	$(BIN)/python docs/make_config_reference.py
