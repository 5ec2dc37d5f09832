PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all test-integrations lint docs

demo: .venv/installed
	$(BIN)/uncertainty-guard demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-all: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

test-integrations: .venv-integrations/installed-tests
	.venv-integrations/bin/pytest -q integrations/tests

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict --quiet

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# torch goes first, at the tested version, so that no other package picks a build for it.
.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# Apart, because the proxy pins litellm and many other packages.
.venv-integrations/installed: pyproject.toml
	test -x .venv-integrations/bin/pip || $(PYTHON) -m venv .venv-integrations
	.venv-integrations/bin/pip install --quiet torch==2.13.0
	.venv-integrations/bin/pip install --quiet --editable ".[proxy,ray,otel]"
	touch $@

.venv-integrations/installed-tests: .venv-integrations/installed
	.venv-integrations/bin/pip install --quiet pytest pytest-asyncio pytest-benchmark
	touch $@
