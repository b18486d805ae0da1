# Each target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
OLDEST ?= .venv-oldest
PINS ?=
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
# Stealing keeps a module's tests, and so its fixtures, together.
CORES ?= --numprocesses auto --dist worksteal

# uv compiles nothing, so without cached bytecode every process would compile TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE
export UV_HTTP_TIMEOUT ?= 180

.PHONY: demo test test-heavy test-oldest install-oldest lint bench docs

$(VENV)/.dev: pyproject.toml
	@echo "Installing tfrec and TensorFlow into $(VENV). This takes a minute or so, once."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check "uv>=0.10"
	@$(INSTALL) --group dev $(PINS)
	@$(BIN)/python -c "import keras" 2>/dev/null || true  # only caches its bytecode, and TensorFlow's
	@$(BIN)/python -m compileall -q tfrec_cli
	@touch $@

$(VENV)/.heavy: $(VENV)/.dev
	@$(INSTALL) --group heavy $(PINS)
	@touch $@

demo: $(VENV)/.dev
	$(BIN)/tfrec build sample_data/shapes -o demo/shapes --split-ratio train=0.8,val=0.2 --overwrite
	$(BIN)/tfrec inspect demo/shapes
	$(BIN)/tfrec preview --aug demo/shapes -o demo/shapes.png
	$(BIN)/tfrec build sample_data/pairs -o demo/pairs --overwrite
	$(BIN)/tfrec inspect demo/pairs
	$(BIN)/tfrec preview --aug demo/pairs -o demo/pairs.png
	$(BIN)/tfrec build sample_data/objects -o demo/objects --overwrite
	$(BIN)/tfrec inspect demo/objects
	$(BIN)/tfrec preview --aug demo/objects -o demo/objects.png

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest $(CORES)

# An S3 server, a Dask cluster, other people's readers, clean installs, and Chromium (which must be on PATH).
test-heavy: $(VENV)/.heavy
	$(BIN)/pytest $(CORES) -m heavy

test-oldest: install-oldest
	$(OLDEST)/bin/pytest $(CORES) -m 'not (heavy or training or crash)'

# The lowest versions that pyproject.toml allows. Each "name>=version" there becomes a pin, so a bound that names no
# release, has no wheel, or conflicts with another, fails the install.
install-oldest: $(OLDEST)/pins.txt
	$(MAKE) $(OLDEST)/.dev VENV=$(OLDEST) PINS="--constraint $< --only-binary :all:"

$(OLDEST)/pins.txt: pyproject.toml
	mkdir -p $(@D)
	grep -oE '"[a-z0-9-]+>=[0-9.]+' $< | sed 's/"//; s/>=/==/' > $@

# make bench INPUTS="--photos DIR --images DIR --masks DIR" uses real pictures.
bench: $(VENV)/.heavy
	for name in building inventory sources serial reader inspecting duplicates annotations features scale; do $(BIN)/python -m benchmarks.$$name $(INPUTS) || exit; done
	$(BIN)/python -m benchmarks.reader --threads 32 --only pairs --peers Albumentations $(INPUTS)

# The generated parts of the manual.
docs: $(VENV)/.dev
	$(BIN)/python docs/make_options.py
	$(BIN)/python docs/make_pictures.py
	$(BIN)/python -m tests.pages
