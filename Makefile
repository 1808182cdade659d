PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

# tokenizers 1.x cannot share an environment with 0.23, so it gets a folder to put first on the path.
export TOKENIZERS_1 := $(abspath $(VENV))/tokenizers-1

.PHONY: demo test reference install-check bench gpu-check

demo: $(VENV)/.base
	$(BIN)/python -m experiments.demo

test: $(VENV)/.test $(TOKENIZERS_1) $(VENV)/.published
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	NUMBA_BOUNDSCHECK=1 $(PYTEST) tests/bpe_fast
	$(PYTEST)

reference: $(VENV)/.test
	$(BIN)/python docs/make_reference.py

install-check: $(VENV)/.base
	PYTHON=$(BIN)/python tests/install.sh wheel --constraint $(abspath constraints.txt)

bench: $(VENV)/.bench $(TOKENIZERS_1)
	$(BIN)/pytest -q benchmarks --benchmark-autosave --benchmark-columns=median,min,rounds \
		$(if $(wildcard .benchmarks/*/0*.json),--benchmark-compare) $(BENCH)
	$(BIN)/python -m benchmarks.chart

# In the environment that PYTHON already has, since a machine with a GPU may have no network.
gpu-check: export PYTHONPATH := $(CURDIR):$(PYTHONPATH)
gpu-check:
	$(PYTHON) -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'no CUDA device')"
	$(PYTHON) -m pytest -q --confcutdir tests/gpt tests/gpt -k cuda
	$(PYTHON) -m pytest -q benchmarks/test_gpt.py benchmarks/test_studies.py -k cuda \
		--benchmark-columns=median,min,rounds
	$(PYTHON) -m pytest -q benchmarks/test_threads.py --benchmark-columns=median,min,rounds

$(VENV)/.base: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) '.[$*]'
	touch $@

# No test uses the network. Those on published tokenizers are skipped if this download fails.
$(VENV)/.published: tests/published.txt | $(VENV)/.test
	-HF_HUB_ETAG_TIMEOUT=5 $(BIN)/python -c "from huggingface_hub import hf_hub_download as get; \
		[get(name, 'tokenizer.json') for name in open('$<').read().split()]" \
		&& touch $@

$(TOKENIZERS_1): | $(VENV)/.base
	$(BIN)/python -m pip install --quiet --no-deps --target $@ tokenizers==1.0.1
