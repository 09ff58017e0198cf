# Everyday targets. CMake does the building; scripts/packages.txt lists what each target needs.

JOBS ?= $(shell nproc)
# The system's Python, which sees the pytest that apt installs.
PYTHON ?= /usr/bin/python3
# Where install and uninstall work. DESTDIR goes before it, for staging.
export PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

parallel = $(if $(findstring -j,$(MAKEFLAGS)),,--parallel $(JOBS))

# Configures with the options given and CMAKE_FLAGS, then builds.
define compile
cmake -S . -B build --log-level=WARNING $(1) $(CMAKE_FLAGS)
+cmake --build build $(parallel)
endef

# The tool's side once more, with Clang's sanitizers. It uses the agent of the ordinary build.
define compile_sanitized
$(call compile)
cmake -S . -B build/sanitized --log-level=WARNING -DCAIRN_SANITIZE=ON -DCAIRN_TESTS=ON \
    -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -gline-tables-only' $(CMAKE_FLAGS)
+cmake --build build/sanitized $(parallel)
endef

.PHONY: all install uninstall deb demo test sanitize fuzz lint format bench validate soak clean help
.NOTPARALLEL:

all: ## build build/cairn; installs nothing
	@scripts/packages.sh check build
	$(call compile)

demo: ## profile examples/word_count.c
	@scripts/packages.sh install build
	$(call compile)
	$(CC) -O2 -g -o build/word_count examples/word_count.c
	build/cairn record -o build/word_count.cairn -- build/word_count

install: all ## install into PREFIX (/usr/local), below DESTDIR if that is set
	packaging/install.sh install

uninstall: ## remove what install put into PREFIX
	packaging/install.sh uninstall

deb: ## make build/cairn_VERSION_ARCHITECTURE.deb
	@scripts/packages.sh install build deb
	$(call compile)
	packaging/deb.sh

test: ## run all tests; ARGS goes to pytest
	@scripts/packages.sh install build test
	$(call compile,-DCAIRN_TESTS=ON)
	ctest --test-dir build --parallel $(JOBS) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest --numprocesses $(JOBS) $(ARGS)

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

soak: ## leave a leaking service recorded for ten minutes; ARGS='--seconds N' changes that
	@scripts/packages.sh install build
	$(call compile)
	$(PYTHON) bench/soak.py $(ARGS)

clean: ## remove build/
	rm -rf build

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile
	@echo "All but all, install, uninstall and clean first install missing Debian or Ubuntu packages."
