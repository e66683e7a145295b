# A version that uv finds or installs, or the path of an interpreter of that version.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(PYTHON_VERSION)
VENV := .venv
BIN := $(VENV)/bin
TOOLS := .tools
UV := $(or $(shell command -v uv),$(TOOLS)/uv/bin/uv)
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
CONDA_CREATE = $(CONDA) create --quiet --yes --override-channels --channel conda-forge
INSTALL = $(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt
EXTRAS := optimize,parquet,serve$(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU),$(shell echo ,gpu))
PARSER := en_core_web_sm
# Stamp files of the environment's stages. Training needs only the first two.
INTERPRETER := $(VENV)/python-$(PYTHON_VERSION).stamp
RUNTIME := $(VENV)/runtime.stamp
DEVELOPMENT := $(VENV)/development.stamp

train-twitter: PRESET ?= chifn
train-mosi: PRESET ?= lg-bert
REPRODUCE := $(addprefix reproduce-,twitter mosi mvsa mosi-audio)
$(REPRODUCE): OUT = runs/$@
# $* names the data, such as twitter. Without data, training uses the bundled sample.
DATA ?= $(wildcard data/$*)
OUT ?= runs/$*$(if $(DATA),,-sample)

.PHONY: help setup train-twitter train-mosi data-twitter data-mosi test lint docs lock bench $(REPRODUCE)

help:
	@echo 'make train-twitter [DATA=path] [IMAGES=directory] [PRESET=chifn] [OUT=runs/twitter] [ARGS="--set epochs=1"]'
	@echo 'make train-mosi    [DATA=path] [PRESET=lg-bert] [OUT=runs/mosi] [ARGS=...]'
	@echo 'make data-twitter, make data-mosi    download the benchmarks to data/'
	@echo 'make reproduce-twitter, make reproduce-mosi [DATA=path] [ARGS=--help]    rerun the published tables'
	@echo 'make setup    install everything, including Ray and the development tools'
	@echo 'make test, make lint, make docs, make lock, make bench ARGS=--help'

setup: $(DEVELOPMENT)

# With --resume, a second make continues an interrupted run, and only reports a finished one.
train-twitter train-mosi: train-%: $(RUNTIME)
	$(BIN)/mabsa-tf train $(call quote_path,$(PRESET)) --out $(call quote_path,$(OUT)) --resume $(DATA_OPTIONS) $(ARGS)

data-twitter data-mosi: data-%: $(RUNTIME)
	$(BIN)/python -m data_prep.download $*

$(REPRODUCE): reproduce-%: $(RUNTIME)
	$(BIN)/python -m experiments.reproduce $* --out $(call quote_path,$(OUT)) $(DATA_OPTIONS) $(ARGS)

test: $(DEVELOPMENT)
	$(BIN)/python -m pytest $(ARGS)

lint: $(DEVELOPMENT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(DEVELOPMENT)
	$(BIN)/python docs/generate_api.py

# ARGS=--upgrade takes the latest releases. The loop fails if a platform lacks a wheel.
lock: | $(UV)
	$(UV) pip compile --quiet setup.cfg --all-extras --universal --python $(PYTHON_VERSION) --no-annotate \
		--custom-compile-command 'make lock' --output-file constraints.txt $(ARGS)
	for platform in x86_64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(UV) pip compile --quiet setup.cfg --all-extras --constraint constraints.txt \
			--python $(PYTHON_VERSION) --python-platform $$platform --only-binary :all: --no-binary mabsa-tf \
			>/dev/null || exit 1; \
	done

bench: $(VENV)/torch
	$(BIN)/python -m experiments.bench --torch $< $(ARGS)

# PyTorch is for the benchmark's baselines alone, so it stays off the environment's path.
$(VENV)/torch: | $(DEVELOPMENT)
	$(UV) pip install --quiet --python $(BIN)/python --target $@ torch==2.16.0

# One shell word, whatever the path holds; a leading ~ is the home directory.
quote_path = '$(subst ','\'',$(if $(filter ~/%,$(firstword $1)),$(subst :~/,$(HOME)/,:$1),$1))'
DATA_OPTIONS = $(if $(DATA),--data $(call quote_path,$(DATA))) $(if $(IMAGES),--media-root $(call quote_path,$(IMAGES)))

$(TOOLS)/uv/bin/uv:
	@echo 'Installing uv in $(TOOLS)/uv.' >&2
	@python3 -m venv $(TOOLS)/uv && $(TOOLS)/uv/bin/python -m pip install --quiet --retries 1 --timeout 5 uv \
		|| { echo 'Cannot install uv with python3. Install it from https://docs.astral.sh/uv/ and retry.' >&2; exit 1; }

# uv downloads a missing interpreter from GitHub; where that is unreachable, conda-forge has one.
CREATE_VENV = UV_HTTP_CONNECT_TIMEOUT=5 UV_HTTP_RETRIES=0 $(UV) venv --quiet --clear --no-project $(VENV) --python
$(INTERPRETER): | $(UV)
	@$(CREATE_VENV) $(call quote_path,$(PYTHON)) \
		$(if $(CONDA),|| { $(CONDA_CREATE) --prefix $(abspath $(TOOLS))/python python=$(PYTHON_VERSION) \
			&& $(CREATE_VENV) $(TOOLS)/python/bin/python; }) \
		|| { echo 'Cannot find or install Python $(PYTHON_VERSION). Install it, or set PYTHON=path.' >&2; exit 1; }
	@$(BIN)/python -V | grep -qF 'Python $(PYTHON_VERSION).' \
		|| { echo "PYTHON must be Python $(PYTHON_VERSION). Received: $$($(BIN)/python -V)." >&2; exit 1; }
	@touch $@

# The parser is not on PyPI. spaCy fetches it from GitHub; where that is unreachable, conda-forge has it.
$(RUNTIME): $(INTERPRETER) setup.cfg constraints.txt | $(UV)
	$(INSTALL) pip --editable '.[$(EXTRAS)]'
	@$(BIN)/python -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("$(PARSER)"))' \
		|| $(BIN)/python -m spacy download $(PARSER) 2>$(VENV)/parser.log \
		$(if $(CONDA),|| { $(CONDA_CREATE) --no-deps --prefix $(abspath $(VENV))/parser 'spacy-model-$(PARSER)=3.8' \
			&& find $(VENV)/parser -name '$(PARSER)*' -type d -prune \
				-exec cp -R {} $(VENV)/lib/python$(PYTHON_VERSION)/site-packages \; ; }) \
		|| { echo 'Cannot get the parser $(PARSER) from GitHub (see $(VENV)/parser.log) or through conda.' >&2; exit 1; }
	@touch $@

$(DEVELOPMENT): $(RUNTIME) | $(UV)
	$(INSTALL) --editable '.[dev,ray]'
	@touch $@
