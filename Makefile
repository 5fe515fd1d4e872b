PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The JAX plugin that gpu-check installs. An older driver needs cuda12.
CUDA ?= cuda13
OUT ?= runs/gpu-check
# The configs that gpu-compile takes. With none it takes all, and rewrites the manual's figures.
CONFIGS ?=
COMPILER := .venv/gpu-compile
PTXAS := 13.0.88
# The tests start many commands, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick docs install gpu-check gpu-compile test-arm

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

# Where JAX already finds a GPU, nothing is installed, and so no network is needed.
gpu-check:
	if $(PYTHON) -c "import jax; jax.devices('gpu')" 2>/dev/null; then \
	  PYTHON="$(PYTHON)" launch/gpu_check.sh "$(OUT)"; \
	else \
	  $(MAKE) install && $(BIN)/pip install -q -c constraints.txt "jax[$(CUDA)]" && \
	  PYTHON=$(BIN)/python launch/gpu_check.sh "$(OUT)"; \
	fi

gpu-compile: $(COMPILER)/installed
	PYTHONPATH="$(CURDIR)/$(COMPILER)" $(BIN)/python -m rmdc.bench.gpu_compile \
	  $(or $(CONFIGS),--output=results/gpu_compile.json)

test-arm: $(INSTALLED)
	PYTHON=$(BIN)/python tests/arm.sh build/arm

# A folder of its own keeps the plugin from looking for a GPU in every other command.
$(COMPILER)/installed: $(INSTALLED)
	rm -rf $(COMPILER)
	version=$$($(BIN)/python -c "import jax; print(jax.__version__)") && \
	  $(BIN)/pip install -q --no-deps --target $(COMPILER) jax-cuda13-plugin==$$version \
	  jax-cuda13-pjrt==$$version nvidia-cuda-nvcc==$(PTXAS) nvidia-nvvm==$(PTXAS)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): setup.py pyproject.toml constraints.txt $(wildcard kernels/csrc/*.h kernels/csrc/*/*) | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[test]"
	$(BIN)/pip install -q -c constraints.txt --no-deps cpmpy
	touch $@
