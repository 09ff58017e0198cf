# Everyday targets. CMake does the building; scripts/packages.txt lists what each target needs.

JOBS ?= $(shell nproc)
# The system's Python, which sees the pytest that apt installs.
PYTHON ?= /usr/bin/python3
MAKEFLAGS += --no-print-directory

# Configures with the options given and CMAKE_FLAGS, then builds.
define compile
cmake -S . -B build --log-level=WARNING $(1) $(CMAKE_FLAGS)
+cmake --build build $(if $(findstring -j,$(MAKEFLAGS)),,--parallel $(JOBS))
endef

.PHONY: all demo test lint format bench validate clean help
.NOTPARALLEL:

all: ## build build/cairn; installs nothing
	@scripts/packages.sh check build
	$(call compile)

demo: ## profile examples/word_count.c
	@scripts/packages.sh install build
	$(call compile)
	$(CC) -O2 -g -o build/word_count examples/word_count.c
	build/cairn record -o build/word_count.cairn -- build/word_count

test: ## run all tests; ARGS goes to pytest
	@scripts/packages.sh install build test
	$(call compile,-DCAIRN_TESTS=ON)
	ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest --numprocesses $(JOBS) $(ARGS)

lint: ## check the layout of all code and run the linters
	@scripts/packages.sh install build test lint
	$(call compile,-DCAIRN_TESTS=ON)
	JOBS=$(JOBS) scripts/lint.sh check

format: ## lay out all code
	@scripts/packages.sh install lint
	scripts/lint.sh format

bench: ## measure overhead and sizes against heaptrack; ARGS=--help lists the options
	@scripts/packages.sh install build bench
	$(call compile)
	$(PYTHON) bench/bench.py $(ARGS)

validate: ## compare stacks with libgcc's, and peaks and counts with DHAT's; takes minutes
	@scripts/packages.sh install build test bench
	$(call compile,-DCAIRN_TESTS=ON)
	$(PYTHON) bench/validate.py $(ARGS)

clean: ## remove build/
	rm -rf build

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile
	@echo "Targets that need more than plain make install missing Debian or Ubuntu packages first."
