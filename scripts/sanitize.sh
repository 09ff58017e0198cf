#!/usr/bin/env bash
# Usage: sanitize.sh [PYTEST_ARGUMENTS...]
# Runs the unit tests, a quick pass of the fuzzers, and command tests, with the sanitized build.
set -euo pipefail
cd "$(dirname "$0")/.."

build=build/sanitized
jobs=${JOBS:-$(nproc)}

# Without arguments, what fits in CI: these read hostile files, or record in many ways for their cost.
(($#)) || set -- tests/commands/test_{api,bad_profiles,diff,export,graph,import,intervals}.py \
    tests/commands/test_{list,mappings,snapshot,timeline,unseen}.py

# A small quarantine keeps the tests that fork quick.
ASAN_OPTIONS=quarantine_size_mb=16 \
    ctest --test-dir $build --parallel "$jobs" --output-on-failure --no-tests=error
scripts/fuzz.sh quick

rm -rf $build/reports
mkdir --mode 1777 $build/reports # some tests record as another user
status=0
CAIRN_BUILD=$build CAIRN_CORPUS_RUNS=${CAIRN_CORPUS_RUNS:-1} \
    "${PYTHON:-/usr/bin/python3}" -m pytest --numprocesses "$jobs" "$@" || status=$?
for report in "$build"/reports/*; do
    [[ -f $report ]] || continue
    cat "$report" >&2
    status=1
done
exit "$status"
