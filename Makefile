PYTHON ?= python3
# Any torch from 2.4 will do. A plain "torch" on Linux is a CUDA build of several GB.
TORCH ?= torch==2.13.0
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-gpu test-pythons lint wheel-check docs clean

SAMPLES := sample_traces --problems sample_traces/problems --db demo/traceminer.duckdb
demo: .venv/.installed
	$(BIN)/traceminer ingest $(SAMPLES)
	$(BIN)/traceminer import sample_traces/verdicts.jsonl --db demo/traceminer.duckdb
	$(BIN)/traceminer run $(SAMPLES) --out demo/report

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 -m "not gpu"

test-gpu: .venv/.installed-dev
	$(BIN)/python -m pytest -m gpu

# Not in CI: it downloads two more torches. It needs micromamba, mamba or conda.
CONDA ?= micromamba
OLDEST_TORCH := $(shell sed -n 's/.*"torch>=\([0-9.]*\)".*/\1/p' pyproject.toml)
test-pythons:
	test -d .venv-conda || $(CONDA) create -y -q -p $(CURDIR)/.venv-conda -c conda-forge \
		python=3.12 pytorch-cpu ninja numpy setuptools
	PYTHONPATH=. .venv-conda/bin/python tools/check_python.py
	test -d .venv-oldest || $(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet "torch==$(OLDEST_TORCH)" ninja "numpy<2" setuptools
	PYTHONPATH=. .venv-oldest/bin/python tools/check_python.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/.installed-dev
	$(BIN)/python tools/check_install.py

docs: .venv/.installed
	$(BIN)/python tools/reference_pages.py

clean:
	rm -rf .venv demo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -c "import torch" 2>/dev/null || $(PIP) "$(TORCH)"
	$(PIP) --editable ".[verify,ray,scan,dev]"
	@touch $@

# MODEL is a GGUF file, or a folder that holds SmolLM2-135M-Instruct. See docs/measurements.md.
LLAMA_SERVER ?= llama-server
GGUF = $(if $(filter %.gguf,$(MODEL)),$(MODEL),demo/$(notdir $(abspath $(MODEL))).gguf)

.PHONY: scan-demo
scan-demo: .venv/.installed
	@test -e "$(MODEL)" || { echo "Name the model: make scan-demo MODEL=FILE_OR_FOLDER" >&2; exit 2; }
	@mkdir -p demo
	$(BIN)/python -c "import openai" 2>/dev/null || $(PIP) --editable ".[scan]"
	test -f "$(GGUF)" || { $(PIP) "gguf>=0.19" && $(BIN)/python tools/llama_to_gguf.py "$(MODEL)" "$(GGUF)"; }
	tools/scan_demo.sh $(BIN)/traceminer "$(LLAMA_SERVER)" "$(GGUF)" demo
