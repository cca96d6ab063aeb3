PYTHON ?= python3
BIN := .venv/bin
# The stacks that have an adapter in the Cargo workspace.
ADAPTED := $(filter $(notdir $(patsubst %/Cargo.toml,%,$(wildcard implementations/*/Cargo.toml))), \
  $(notdir $(patsubst %/manifest.yaml,%,$(wildcard implementations/*/manifest.yaml))))
TESTS := runner/tests
# These need real time to be kept, or the engine to themselves, so no other test runs beside them.
REAL_TIME_TESTS := $(addprefix $(TESTS)/e2e/,test_simulator.py test_suite.py test_gallery.py \
  test_sharing.py test_clocks.py test_diagnosis.py test_stalls.py test_wide_area.py)
CONDA ?= micromamba
CONDA_PACKAGES := actionlint=1.7.12 clang-format=22.1.6 docker-compose=2.40.1 shellcheck=0.11.0
PROGRAMS := .venv/programs-$(firstword $(shell echo $(CONDA_PACKAGES) | cksum))
NEWEST_ENGINE := .venv/newest-engine
ENGINE_TESTS ?= runner/engines
export DENO_NO_UPDATE_CHECK := 1

.PHONY: install demo quick test test-unit test-full test-gallery test-upstream test-engines \
  test-engines-short lint lint-quick lint-sources lint-rust bench images base browser

demo: base
	$(BIN)/python runner/demo.py $(BIN)/quicrig

install: base

# It needs neither Docker nor an image.
quick: lint-quick test-unit

test-unit: .venv/dev
	@# The tests start quicrig hundreds of times, perhaps where Python may not cache it by itself.
	@$(BIN)/python -m compileall -q runner/quicrig testcases
	cd web && ../$(BIN)/deno test --quiet --no-check --allow-read=. --reporter=dot
	$(BIN)/pytest --quiet --numprocesses=auto --dist=worksteal $(TESTS)/unit

ifdef PYTEST_ARGS
# The chosen tests build the images that they need, and no others.
test: .venv/dev base browser
	$(BIN)/pytest $(PYTEST_ARGS)
else
test: test-unit images browser
	@# Compose 1.29 takes a second to start, so these prefer the one that comes with the linters.
	PATH="$(CURDIR)/$(PROGRAMS)/bin:$$PATH" $(BIN)/pytest --numprocesses=3 --dist=loadfile $(TESTS)/e2e $(TESTS)/browser \
	  $(addprefix --ignore=,$(REAL_TIME_TESTS))
	$(BIN)/pytest $(REAL_TIME_TESTS)
endif

test-full test-gallery: export QUICRIG_FULL := 1
test-full: test

test-gallery: .venv/dev base
	$(BIN)/pytest $(TESTS)/e2e/test_gallery.py

test-upstream: .venv/dev base browser
	$(BIN)/pytest runner/upstream

# The programs are fetched each time, since Debian's newest changes.
test-engines: .venv/dev images
	rm -rf $(NEWEST_ENGINE) && mkdir $(NEWEST_ENGINE)
	docker run --rm --network=host $(addprefix --env=,http_proxy https_proxy no_proxy) quicrig/base \
	  bash -c "$$(cat runner/engines/unpack.sh)" | tar --extract --directory=$(NEWEST_ENGINE)
	$(BIN)/pytest --capture=no $(ENGINE_TESTS)

# Its first part.
test-engines-short: ENGINE_TESTS = runner/engines/test_newest_engine.py
test-engines-short: test-engines

lint: lint-sources lint-rust

lint-quick: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	web/lint.sh $(BIN)/deno

lint-sources: lint-quick $(PROGRAMS)
	$(BIN)/mypy
	$(PROGRAMS)/bin/clang-format --dry-run --Werror $(wildcard compose/sim/*/*.cc compose/sim/*/*.h \
	  implementations/libngtcp2/src/*)
	$(BIN)/python .ci/lint_actions.py $(PROGRAMS)/bin

lint-rust: base
	$(BIN)/quicrig build $(ADAPTED:=-builder)
	$(call cargo,quiche,cargo fmt --check && $(CLIPPY) $(SHARED_CRATES:%=-p quicrig-%) -p quiche-endpoint -- -D warnings)
	$(foreach stack,$(filter-out quiche,$(ADAPTED)),$(call cargo,$(stack),$(CLIPPY) -p $(stack)-endpoint -- -D warnings) &&) true

# It measures the images as they are published.
bench: .venv/dev base browser
	$(BIN)/quicrig build --pgo
	cd runner && ../$(BIN)/python -m bench $(ONLY)

browser:
	@command -v chromium > /dev/null || .ci/install chromium

images: base
	$(BIN)/quicrig build

base: .venv/ready
	@docker image inspect quicrig/base > /dev/null 2>&1 || command -v mmdebstrap > /dev/null \
	  || [ -n "$$QUICRIG_REGISTRY" ] \
	  || ! docker version > /dev/null 2>&1 || docker pull --quiet debian:trixie-slim \
	  || .ci/install mmdebstrap debian-archive-keyring uidmap

.venv/ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo "quicrig needs" \
	  "Python 3.11 or later. Name one as in: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2> /dev/null || .ci/install python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

.venv/dev: .venv/ready requirements-dev.txt
	$(BIN)/pip install --quiet --require-hashes --requirement requirements-dev.txt
	@touch $@

$(PROGRAMS): | .venv/ready
	@command -v $(CONDA) > /dev/null || { echo "Some linters come from conda-forge. Install" \
	  "micromamba, or name another client as in: make lint CONDA=conda" >&2; exit 1; }
	$(CONDA) create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge \
	  $(CONDA_PACKAGES) || { rm -rf $@; exit 1; }

SHARED_CRATES := datapath endpoint fuzz sdk shaper
# Tests unwind. If programs did not, every dependency would be checked twice.
CLIPPY := cargo clippy --release --frozen --all-targets --config profile.release.panic=\"unwind\"
cargo = docker run --rm --network=none --volume "$(CURDIR)/implementations:/src:ro" quicrig/$(1)-builder sh -c '$(2)'

-include hardware.mk
