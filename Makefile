PYTHON ?= python3
VENV ?= .venv
DEVICE ?= cuda
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
ALONE := --quiet --no-deps --constraint constraints.txt
PYTEST := HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

# tokenizers 1.x cannot share an environment with 0.23, so it gets a folder to put first on the path.
export TOKENIZERS_1 := $(abspath $(VENV))/tokenizers-1

.PHONY: demo test reference install-check bench gpu-kit gpu-check gpu-tests gpu-bench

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

# Gathers what `make gpu-check` needs on a machine with no network. CORPUS may name a corpus file.
gpu-kit: $(VENV)/.base
	rm -rf gpu-kit
	$(BIN)/python -m pip wheel $(ALONE) --wheel-dir gpu-kit --requirement benchmarks/gpu-kit.txt
	for version in 3.12 3.13 3.14 3.15; do $(BIN)/python -m pip download $(ALONE) --dest gpu-kit \
		--only-binary :all: --python-version $$version pydantic-core pyppmd || exit; done
	$(if $(CORPUS),cp "$(CORPUS)",$(BIN)/bpe-fast corpus --sample --output) gpu-kit/corpus.arrow
	$(BIN)/python -c "import tarfile; file = tarfile.open('gpu-kit/corpus.tar.xz', 'w:xz'); \
		file.add('gpu-kit/corpus.arrow', 'corpus.arrow'); file.close()"
	rm gpu-kit/corpus.arrow

# These run in the environment that PYTHON already has, with the kit's packages before its own.
gpu-check: gpu-tests gpu-bench
gpu-tests gpu-bench: export PYTHONPATH := $(CURDIR):$(CURDIR)/gpu-kit/unpacked:$(PYTHONPATH)
gpu-tests gpu-bench: $(if $(wildcard gpu-kit/),gpu-kit/unpacked)
ifeq ($(DEVICE),cpu)
gpu-tests gpu-bench: export CUDA_VISIBLE_DEVICES :=
endif

gpu-tests:
	$(PYTHON) -c "import sys, gpt; found = gpt.default_device().type; \
		sys.exit(None if found == '$(DEVICE)' else 'the device is ' + found + ', not $(DEVICE)')"
	$(PYTHON) -m pytest -q --confcutdir tests/gpt tests/gpt -k $(DEVICE)

gpu-bench:
	$(PYTHON) -m pytest -q benchmarks/test_device.py benchmarks/test_threads.py \
		--benchmark-columns=median,min,rounds $(BENCH)

gpu-kit/unpacked:
	$(PYTHON) -m pip install --quiet --no-deps --no-index --find-links gpu-kit --target $@ \
		--requirement benchmarks/gpu-kit.txt pydantic-core pyppmd
	$(PYTHON) -m tarfile --filter data --extract gpu-kit/corpus.tar.xz $@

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
