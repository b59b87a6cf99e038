PYTHON ?= python3

.PHONY: demo test lint docs benchmarks

demo: .venv/base
	.venv/bin/whybox demo

test: .venv/test
	.venv/bin/pytest -q -n auto --maxprocesses 4

lint: .venv/lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

# The manual's printed output and pictures.
docs: .venv/test
	.venv/bin/python -m docs.render

# The newest peers need Python 3.12: make benchmarks PYTHON=python3.12
benchmarks: pyproject.toml
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install -q -e ".[benchmarks]"
	.venv-benchmarks/bin/python -m benchmarks $(ONLY)

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q -e .
	touch $@

.venv/test .venv/lint .venv/integrations: .venv/base
	.venv/bin/pip install -q -e ".[$(@F)]"
	touch $@
