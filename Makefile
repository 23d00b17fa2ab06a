# Every target sets up what it needs. docs/development.md describes them.
PYTHON ?= python3
FUZZ_SECONDS ?= 300
JOBS := $(shell getconf _NPROCESSORS_ONLN)

BIN := $(CURDIR)/.venv/bin
export PYTHON
export PATH := $(BIN):$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)

CACHED = $(if $(shell command -v ccache),ccache)
# Looked up by the shell, since the recipe may only just have installed it.
CLANG = $$(command -v clang++-16 || echo clang++)
CPP_FILES := $(shell find include src tests bench fuzz -name '*.cpp' -o -name '*.h')

.PHONY: build demo test lint format sanitize sanitized-build fuzz fuzz-briefly bench clean

build: .venv/ready
	@scripts/system-packages.sh build
	@echo "Building hotstep (a few minutes the first time)"
	@$(BIN)/pip install --quiet --no-build-isolation --no-deps --force-reinstall . -Cbuild-dir=build/release \
		-Ccmake.define.HOTSTEP_DEVELOP=ON -Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=$(CACHED) -Cbuild.targets=hotstep

.venv/ready: requirements-dev.txt
	@scripts/system-packages.sh build
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=23.1'
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@

demo: build
	$(BIN)/hotstep demo --output-dir build/demo

test: build
	$(BIN)/cmake --build build/release --target hotstep_tests
	build/release/hotstep_tests --gtest_brief=1
	@scripts/system-packages.sh browser
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal

lint: build
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	scripts/lint-web.sh
	@ls -S build/release/CMakeFiles/*/Unity/*.cxx bench/*.cpp fuzz/*.cpp | xargs -P $(JOBS) -I{} \
		$(BIN)/clang-tidy --quiet --config-file=.clang-tidy {} -- -std=c++20 -Isrc -Iinclude -DHOTSTEP_HAVE_ISAL -DHOTSTEP_VERSION='"lint"'

format: build
	$(BIN)/python scripts/rules_page.py > docs/rules.md
	@$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	scripts/lint-web.sh --fix

# This build inflates with zlib, so that both inflaters are tested.
sanitized-build: .venv/ready
	@scripts/system-packages.sh clang
	$(BIN)/cmake -S . -B build/sanitized -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=$(CLANG) \
		-DCMAKE_CXX_COMPILER_LAUNCHER=$(CACHED) -DHOTSTEP_DEVELOP=ON -DHOTSTEP_SANITIZE=ON -DHOTSTEP_USE_ISAL=OFF
	$(BIN)/cmake --build build/sanitized

sanitize: sanitized-build
	build/sanitized/hotstep_tests --gtest_brief=1
	HOTSTEP=build/sanitized/hotstep $(BIN)/pytest -q -m 'not release_only'

fuzz: sanitized-build
	$(BIN)/python fuzz/run.py build/sanitized -max_total_time=$(FUZZ_SECONDS)

fuzz-briefly: sanitized-build
	$(BIN)/python fuzz/run.py build/sanitized --fresh -seed=1 -runs=10000

bench: build build/peers/ready
	$(BIN)/cmake --build build/release --target floor
	$(BIN)/python bench/speed.py $(TRACE) $(BENCH_FLAGS)
	$(BIN)/python bench/scaling.py
	$(BIN)/python bench/table.py
	$(BIN)/python bench/compile_log.py
	$(BIN)/python bench/recording.py
	$(BIN)/python bench/planted_walk.py

# The peer has an environment of its own, since it pins old libraries.
build/peers/ready: bench/requirements.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --quiet -r bench/requirements.txt
	@touch $@

clean:
	rm -rf build
