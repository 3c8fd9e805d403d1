# The entry points. CMake does the building; docs/internals/contributing.md describes each target.
WERROR ?= OFF
PREFIX ?= /usr/local
VENV := .venv/bin

.NOTPARALLEL:
.PHONY: all configure demo test test-python test-ecosystem build-sanitized test-sanitized test-gpu fuzz bench lint format \
  lint-workflows refresh-reports wheel test-wheel install clean

all: configure
	cmake --build build --target product

configure:
	@scripts/setup system
	@nvcc=$$(scripts/setup nvcc) && \
	  cmake --preset release --log-level=WARNING -DWARPGRIND_NVCC="$$nvcc" -DWARPGRIND_WERROR=$(WERROR) >/dev/null

demo: all
	@scripts/demo

test: configure
	cmake --build build
	@scripts/setup python test
	@scripts/setup libraries
	@scripts/setup viewers
	@$(VENV)/python scripts/run_tests.py unit e2e

test-python: all
	@python=$$(scripts/setup frameworks) && "$$python" scripts/run_tests.py python

test-ecosystem: all
	@scripts/setup python test
	@newest=$$(scripts/setup newest) && \
	  WARPGRIND_TEST_NEWEST="$$newest" $(VENV)/pytest -q tests/e2e/driver/test_call_table.py -k newest
	@WARPGRIND_TEST_EXAMPLES=1 $(VENV)/pytest -q -n auto tests/e2e/blackwell -k an_example
	@scripts/setup mpi && WARPGRIND_TEST_MPI=1 $(VENV)/pytest -q tests/e2e/mpi
	@python=$$(scripts/setup frameworks oldest) && \
	  "$$python" -m pytest -q -n auto --dist=loadfile tests/python/pytorch tests/python/jit tests/python/ranks \
	    -k "not (cupy or numba or rewrites or skipped_collective)"
	@python=$$(scripts/setup frameworks stack) && "$$python" -m pytest -q -n auto tests/python/stack

build-sanitized: configure
	@nvcc=$$(scripts/setup nvcc) && for preset in thread address; do \
	  cmake --preset $$preset --log-level=WARNING -DWARPGRIND_NVCC="$$nvcc" >/dev/null || exit; done
	cmake --build build-thread --target workers_test
	cmake --build build-address --target unit_tests fuzzers

# The sanitizers of GCC 12 do not start under the wider address randomisation of recent kernels.
test-sanitized: build-sanitized
	@scripts/setup python test
	@$$(setarch -R true 2>/dev/null && echo setarch -R) $(VENV)/python scripts/run_tests.py address thread

fuzz: configure
	@scripts/fuzz

test-gpu: all
	@python=$$(scripts/setup frameworks) && "$$python" -m pip install -q -r scripts/requirements-gpu.txt && \
	  WARPGRIND_TEST_GPU=1 "$$python" -m pytest tests/e2e/gpu tests/gpu

bench: all
	@python=$$(scripts/setup frameworks) && NVCC=$$(scripts/setup nvcc) bench/all "$$python"

lint: configure
	@scripts/setup python lint
	scripts/format --check
	$(VENV)/ruff check --quiet
	git ls-files -z '*.py' ':!tests' ':!*/test_*' | xargs -0 $(VENV)/mypy --no-error-summary tests/e2e/harness
	$(VENV)/mypy --no-error-summary tests/random_kernels/*.py
	$(VENV)/python scripts/tidy.py "$$(scripts/setup clang-tidy)"

lint-workflows:
	@tools=$$(scripts/setup actionlint) && PATH="$$tools/bin:$$PATH" && actionlint && \
	  git grep -lz '^#!/usr/bin/env bash' -- .ci bench scripts | xargs -0 shellcheck --severity=warning

format:
	@scripts/setup python lint
	scripts/format

refresh-reports: all
	@scripts/setup python test
	$(VENV)/pytest -q -n auto -m golden --refresh-reports

wheel:
	@scripts/wheel

test-wheel:
	@scripts/test-wheel

install: all
	cmake --install build --prefix "$(PREFIX)"

clean:
	rm -rf build
