PYTHON ?= python3
BIN := .venv/bin
STEP := $(PYTHON) scripts/step.py
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --constraints constraints.txt --editable
# A sandbox cannot write bytecode. Packages' own tests are never imported, and some files are not meant to compile.
COMPILE := $(BIN)/python -m compileall -qq -x '/(tests|debugpy)/' .venv/lib

# This installs only what a run needs, and compiles it while the model downloads.
# If the compiler can no longer be killed when the run ends, it has finished.
example: .venv/runnable  ## Run the agent on examples/data.
	@echo "Starting the agent" >&2
	@nice $(COMPILE) >/dev/null 2>&1 & trap "kill $$! 2>/dev/null || touch .venv/compiled" EXIT; trap 'exit 130' INT; \
	$(BIN)/freeact-reflexion run "What is the sum of the revenue column in sales.csv?" --workdir examples/data
	@$(MAKE) --silent .venv/compiled

test: install
	@# The tests launch the program hundreds of times, and PYTHONDONTWRITEBYTECODE would have each compile it anew.
	@$(BIN)/python -m compileall -q freeact_reflexion
	$(BIN)/pytest --numprocesses 3 --dist worksteal

install: .venv/installed  ## Install everything, with the tools for development.

.venv/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@$(STEP) "Making .venv" $(PYTHON) -m venv .venv
	@$(STEP) "Installing uv" $(BIN)/pip install --disable-pip-version-check --no-compile uv
	@touch $@

.venv/runnable: .venv/created pyproject.toml constraints.txt
	@$(STEP) "Installing the packages, once" $(INSTALL) '.[local]'
	@# Or the program would compile all this in silence, before its first line.
	@PYTHONDONTWRITEBYTECODE= $(STEP) "Compiling the command line, once" $(BIN)/python -c 'import freeact_reflexion.cli.commands.run'
	@touch $@

.venv/compiled: .venv/runnable
	@$(STEP) "Compiling the packages, once" sh -c "$(COMPILE) -j 0 || true"
	@touch $@

.venv/installed: .venv/created pyproject.toml constraints.txt
	@$(STEP) "Installing the packages, once" $(INSTALL) '.[local,dev]'
	@$(STEP) "Compiling the packages, once" sh -c "$(COMPILE) -j 0 || true"
	@touch .venv/runnable .venv/compiled $@

reference: install  ## Write docs/reference from the code.
	$(BIN)/python docs/reference/generate.py

lock: install  ## Pin the newest versions.
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--group newest pyproject.toml --output-file constraints.txt

.PHONY: example test install reference lock
