# Everyday targets. CMake does the building; scripts/packages.txt lists what each target needs.

JOBS ?= $(shell nproc)
# The system's Python, which sees the pytest that apt installs.
PYTHON ?= /usr/bin/python3
# Where install and uninstall work. DESTDIR goes before it, for staging.
export PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

parallel = $(if $(findstring -j,$(MAKEFLAGS)),,--parallel $(JOBS))

# Configures a folder with the options given and CMAKE_FLAGS, then builds it.
define compile
cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_FLAGS)
+cmake --build $(1) $(parallel)
endef

# What users get, and what the benchmarks measure.
compile_release = $(call compile,build,-DCAIRN_TESTS=OFF -DCAIRN_CHECK_INVARIANTS=OFF)

# What the tests run: as optimised as a release, but it stops at a broken invariant.
debug_options = -DCAIRN_TESTS=ON -DCAIRN_CHECK_INVARIANTS=ON
compile_debug = $(call compile,build/debug,$(debug_options))

# The tool's side once more, with Clang's sanitizers. It uses the agent of the debug build.
define compile_sanitized
$(compile_debug)
$(call compile,build/sanitized,$(debug_options) -DCAIRN_SANITIZE=ON -DCMAKE_C_COMPILER=clang \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -gline-tables-only')
endef

define run_tests
@scripts/packages.sh install build test
$(compile_debug)
ctest --test-dir build/debug --parallel $(JOBS) --output-on-failure --no-tests=error
$(PYTHON) -m pytest --numprocesses $(JOBS) $(1) $(ARGS)
endef

.PHONY: all install uninstall deb demo quick test sanitize fuzz lint format bench validate soak systems clean help
.NOTPARALLEL:

all: ## build build/cairn; installs nothing
	@scripts/packages.sh check build
	$(compile_release)

demo: ## profile examples/word_count.c, and show what it loses and who holds its peak
	@scripts/packages.sh install build
	$(compile_release)
	$(CC) -O2 -g -o build/word_count examples/word_count.c
	build/cairn record --holders -o build/word_count.cairn -- build/word_count

install: all ## install into PREFIX (/usr/local), below DESTDIR if that is set
	packaging/install.sh install

uninstall: ## remove what install put into PREFIX
	packaging/install.sh uninstall

deb: ## make build/cairn_VERSION_ARCHITECTURE.deb
	@scripts/packages.sh install build deb
	$(compile_release)
	packaging/deb.sh

quick: export CAIRN_CORPUS_RUNS ?= 1
quick: ## run the unit tests and a few tests of each command, in under two minutes
	$(call run_tests,-m quick)

test: ## run all tests; ARGS goes to pytest
	$(call run_tests)

sanitize: ## run tests under ASan and UBSan, and the fuzzers briefly; ARGS goes to pytest
	@scripts/packages.sh install build test
	$(compile_sanitized)
	JOBS=$(JOBS) PYTHON=$(PYTHON) scripts/sanitize.sh $(ARGS)

fuzz: ## run each fuzzer for five minutes; ARGS='SECONDS [TARGET...]' changes that
	@scripts/packages.sh install build test
	$(compile_sanitized)
	scripts/fuzz.sh $(or $(ARGS),300)

lint: ## check the layout of all code and run the linters
	@scripts/packages.sh install build test lint
	$(compile_debug)
	JOBS=$(JOBS) scripts/lint.sh check

format: ## lay out all code
	@scripts/packages.sh install lint
	scripts/lint.sh format

bench: ## measure overhead and sizes against heaptrack; ARGS=--help lists the options
	@scripts/packages.sh install build bench
	$(compile_release)
	$(PYTHON) bench/bench.py $(ARGS)

validate: ## compare stacks with libgcc's, peaks and counts with DHAT's, and leaks with Memcheck's; takes minutes
	@scripts/packages.sh install build test bench
	$(compile_debug)
	CAIRN_BUILD=$${CAIRN_BUILD:-build/debug} $(PYTHON) bench/validate.py $(ARGS)

soak: ## leave a leaking service recorded for ten minutes; ARGS='--seconds N' changes that
	@scripts/packages.sh install build
	$(compile_release)
	$(PYTHON) bench/soak.py $(ARGS)

systems: ## test on Debian 13, the newest glibc, gVisor and AArch64; needs root; ARGS names parts
	JOBS=$(JOBS) scripts/systems.sh $(ARGS)

clean: ## remove build/
	rm -rf build

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile
	@echo "All but all, install, uninstall and clean first install missing Debian or Ubuntu packages."
