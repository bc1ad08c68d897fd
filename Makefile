PYTHON ?= python3
NEWER_PYTHON ?= python3.12
BASE := .venv-demo
DEV := .venv
UV := .venv-uv/bin/uv
RESULTS := build/bench/results.json
# A prefix for commands that start Ray, such as one that confines them to the loopback network.
SANDBOX ?=
# Two workers, each with whole files, in the order that tests/conftest.py gives them.
PYTEST := OMP_NUM_THREADS=1 $(SANDBOX) $(DEV)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder \
	--benchmark-disable
# uv compiles no bytecode, so Python must be free to keep it for the modules that are imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test test-all lint api bench bench-all bench-once paper check-wheel check-lowest \
	check-extras notebooks

demo: $(BASE)/installed
	$(BASE)/bin/python -m benchmarks.demo
	$(BASE)/bin/coin-envs play tit_for_tat defect
	rm -rf build/demo/learned
	$(BASE)/bin/coin-envs train --algorithm exact_adalign --rules loqa --out build/demo/learned
	$(BASE)/bin/coin-envs league learned=build/demo/learned tit_for_tat grim cooperate defect random \
		--rules loqa --plot league.png --force
	@echo "The picture is in league.png"

# On a server, for example: make notebooks JUPYTER_OPTIONS="--no-browser --port 8889"
notebooks: $(DEV)/notebooks
	$(DEV)/bin/jupyter lab notebooks/1_tour.ipynb --ServerApp.root_dir=. $(JUPYTER_OPTIONS)

# For daily work: no Ray, no code from the manual or the notebooks, and no other slow test.
quick: $(DEV)/installed
	$(PYTEST) -m "not slow"

test: $(DEV)/installed
	$(PYTEST)

# `test` and `bench-once` in one run, which imports the large libraries only once.
test-all: $(DEV)/installed
	$(PYTEST) tests benchmarks --durations 20

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/python docs/make_api.py --check
	$(DEV)/bin/mypy

api: $(DEV)/installed
	$(DEV)/bin/python docs/make_api.py

# `bench` times the rows that the manual quotes, in two to three minutes. `bench-all` times every row.
bench: ROWS := -m tour
bench bench-all: $(DEV)/installed
	mkdir -p $(dir $(RESULTS))
	$(SANDBOX) $(DEV)/bin/pytest -q benchmarks $(ROWS) --benchmark-quiet --benchmark-json $(RESULTS)
	$(DEV)/bin/python -m benchmarks.report $(RESULTS)

# Each benchmark once and untimed, to see that it works.
bench-once: $(DEV)/installed
	$(PYTEST) benchmarks

paper: $(DEV)/installed
	$(DEV)/bin/python -m benchmarks.paper

check-wheel: $(UV)
	PYTHON=$(PYTHON) .ci/check-wheel newest

check-lowest: $(UV)
	PYTHON=$(PYTHON) .ci/check-wheel lowest

# Each extra at its floors. Then the newest CUDA extras on Python 3.12, where NumPy 2.5 is on offer.
# The builds of torch and CUDA come to about 12 GB of downloads, so .ci/run leaves this out.
check-extras: $(UV)
	for extra in export tune jax torch onnx rllib cuda12 cuda13; do \
		PYTHON=$(PYTHON) .ci/check-wheel lowest $$extra || failed="$$failed $$extra"; done; \
	for extra in cuda cuda12; do \
		PYTHON=$(NEWER_PYTHON) .ci/check-wheel newest $$extra || failed="$$failed newest-$$extra"; done; \
	test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

$(BASE)/installed: pyproject.toml
	$(PYTHON) -m venv $(BASE)
	$(BASE)/bin/pip install -q -e .
	touch $@

$(DEV)/installed: pyproject.toml requirements-dev.txt $(DEV)/torch | $(UV)
	$(UV) pip install -q --python $(DEV) -r requirements-dev.txt -e .
	touch $@

$(DEV)/notebooks: pyproject.toml requirements-dev.txt $(DEV)/torch | $(UV)
	$(UV) pip install -q --python $(DEV) -c requirements-dev.txt -e '.[jax,onnx,rllib,torch]' \
		'jupyterlab>=4' 'ipywidgets>=8'
	touch $@

# pip installs torch, so that its settings choose the build. uv installs the rest much faster.
$(DEV)/torch: requirements-dev.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install -q --no-deps --no-compile $$(grep '^torch==' requirements-dev.txt)
	touch $@

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install -q $$(grep '^uv==' requirements-dev.txt)
