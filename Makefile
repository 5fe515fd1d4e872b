PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The JAX plugin that gpu-check installs. An older driver needs cuda12.
CUDA ?= cuda13
OUT ?= runs/gpu-check
# The tests start many commands, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick docs install gpu-check

demo: $(INSTALLED)
	$(BIN)/rmdc train --config=configs/sudoku.py --workdir=runs/demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	JAX_PLATFORMS=cpu $(BIN)/pytest -q -n auto --dist worksteal

quick: $(INSTALLED)
	$(BIN)/ruff check .
	JAX_PLATFORMS=cpu $(BIN)/pytest -q -n auto --dist worksteal -m "not slow" tests

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

install: $(INSTALLED)

gpu-check: $(INSTALLED)
	$(BIN)/pip install -q -c constraints.txt "jax[$(CUDA)]"
	PATH="$(CURDIR)/$(BIN):$$PATH" launch/gpu_check.sh "$(OUT)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): setup.py pyproject.toml constraints.txt $(wildcard kernels/csrc/*.h kernels/csrc/*/*) | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[test]"
	$(BIN)/pip install -q -c constraints.txt --no-deps cpmpy
	touch $@
