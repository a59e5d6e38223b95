PYTHON ?= python3
BIN := .venv/bin

example: install  ## Run the agent on examples/data.
	$(BIN)/freeact-reflexion run "What is the sum of the revenue column in sales.csv?" --workdir examples/data

test: install
	@# The tests launch the program hundreds of times, and PYTHONDONTWRITEBYTECODE would have each compile it anew.
	@$(BIN)/python -m compileall -q freeact_reflexion
	$(BIN)/pytest --numprocesses 3 --dist worksteal

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --constraints constraints.txt --editable '.[local,dev]'
	@# A sandbox cannot write bytecode. Packages' own tests are never imported, and some files are not meant to compile.
	@$(BIN)/python -m compileall -qq -j 0 -x '/(tests|debugpy)/' .venv/lib || true
	@touch $@

reference: install  ## Write docs/reference from the code.
	$(BIN)/python docs/reference/generate.py

lock: install  ## Pin the newest versions.
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--group newest pyproject.toml --output-file constraints.txt

.PHONY: example test install reference lock
