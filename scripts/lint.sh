#!/usr/bin/env bash
# Usage: lint.sh check|format
# `check` runs every linter, even after one has failed. It needs the debug build.
set -euo pipefail
cd "$(dirname "$0")/.."

action=${1:?usage: lint.sh check|format}
ruff=${RUFF:-$(command -v ruff || scripts/conda-tool.sh ruff 0.16)}

# Programs that are built while a test or benchmark runs, and so are unknown to CMake.
standalone=(examples bench/workloads tests/corpus tests/scenarios tests/programs tests/fixtures)

# Prints the project's files that match the Git pathspecs, new ones too, each ended by a NUL.
files() {
    git ls-files -z --cached --others --exclude-standard -- "$@" |
        while IFS= read -r -d '' file; do
            if [[ -f $file ]]; then printf '%s\0' "$file"; fi
        done
}

# How far the static analyzer follows the paths of one function. Its own default, 225000, finds a
# little more but takes half of the time that CI has.
analyzer_nodes=${ANALYZER_NODES:-50000}

# Runs clang-tidy on each file of the input. The first option stops the count of hidden warnings.
tidy() {
    local options=(-fno-caret-diagnostics -Xclang -analyzer-config -Xclang "max-nodes=$analyzer_nodes")
    xargs -0 -r -P "${JOBS:-$(nproc)}" -I '{}' \
        clang-tidy --quiet "${options[@]/#/--extra-arg=}" '{}' "$@"
}

check_c_layout() {
    files '*.[ch]' '*.cpp' | xargs -0 clang-format --dry-run --Werror
}

check_layers() {
    "${PYTHON:-python3}" scripts/check_layers.py src
}

check_c() {
    files '*.c' "${standalone[@]/#/:!}" ':!*aarch64*' |
        tidy -p "${CAIRN_BUILD:-build/debug}" --extra-arg=-Wno-unknown-warning-option
}

check_aarch64_c() {
    files '*aarch64*.c' src/unwind/kept_stack.c src/agent/core/report.c |
        tidy -- --target=aarch64-linux-gnu -std=gnu17 -D_GNU_SOURCE= -Isrc
}

check_standalone_c() {
    files "${standalone[@]/%//*.c}" | tidy -- -std=gnu17 -Isrc -Iinclude
}

check_standalone_cxx() {
    files "${standalone[@]/%//*.cpp}" | tidy -- -std=gnu++17 -fsized-deallocation -Iinclude
}

check_python_layout() {
    "$ruff" format --quiet --diff
}

check_python() {
    "$ruff" check --quiet
}

check_python_types() {
    files '*.py' ':!tests' | xargs -0 -r mypy --strict --no-error-summary
}

check_javascript() {
    scripts/node-tool.sh eslint --max-warnings 0
}

check_javascript_layout() {
    files web '*.mjs' | xargs -0 scripts/node-tool.sh prettier --log-level warn --check
}

check_javascript_types() {
    scripts/node-tool.sh tsc
}

check_shell() {
    files '*.sh' .ci/run | xargs -0 shellcheck
}

if [[ $action == format ]]; then
    files '*.[ch]' '*.cpp' | xargs -0 clang-format -i
    "$ruff" check --quiet --select I --fix
    "$ruff" format --quiet
    files web '*.mjs' | xargs -0 scripts/node-tool.sh prettier --log-level warn --write
    exit
fi

failed=()
for check in $(compgen -A function check_); do
    echo "$check"
    "$check" || failed+=("$check")
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}. 'make format' mends the layout." >&2
    exit 1
fi
