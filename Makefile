PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: install run test lint bench soak lock

# pip compiles what it installs, but not an editable checkout. Where Python writes no bytecode, as in many containers,
# every engine process would compile it again.
install: .venv/installed
	@$(BIN)/python -m compileall -q config groups notifications publishing streams

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

run: install
	exec $(BIN)/python manage.py serve --demo --port $(PORT)

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	home=$$(mktemp -d) && trap 'rm -r "$$home"' EXIT && export HEADRACE_HOME=$$home && \
		$(BIN)/mypy && $(BIN)/python manage.py makemigrations --check --dry-run

# The baselines have an environment of their own: PyArrow and DuckDB would load pandas if it stood beside them.
.venv-bench/installed:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --disable-pip-version-check duckdb pandas polars pyarrow
	touch $@

bench: install .venv-bench/installed
	$(BIN)/pytest -o python_files='bench_*.py' -o python_functions='bench_*' $(or $(ARGS),tests/benchmarks)

soak: install
	HEADRACE_TEST_DATABASE=postgresql \
		$(BIN)/pytest -s -o python_files='soak_*.py' -o python_functions='soak_*' $(or $(ARGS),tests/faults)

lock:
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
