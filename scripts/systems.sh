#!/usr/bin/env bash
# Usage: systems.sh [debian|glibc|gvisor|aarch64]...
# Tests Cairn on systems other than this one. CONTRIBUTING.md says what each part does.
set -euo pipefail
cd "$(dirname "$0")/.."

# These functions run in the other system.

run_tests() {
    cmake -S . -B build/debug --log-level=WARNING -DCAIRN_TESTS=ON -DCAIRN_CHECK_INVARIANTS=ON
    cmake --build build/debug --parallel "${JOBS:-$(nproc)}" --target cairn
    PYTHONPATH=tests/commands python3 -m pytest "$@"
}

# A release of glibc waits in experimental before it comes to sid.
install_newest_glibc() {
    sed 's/ sid / experimental /' /etc/apt/sources.list >/etc/apt/sources.list.d/experimental.list
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        --target-release experimental libc6 libc6-dev libc6-dbg
    getconf GNU_LIBC_VERSION
}

run_inside() {
    case $1 in
    debian)
        make demo
        make test
        ;;
    glibc)
        install_newest_glibc
        scripts/packages.sh install build corpus
        run_tests --numprocesses "${JOBS:-auto}" tests/commands/test_corpus.py
        ;;
    *)
        scripts/packages.sh install build corpus "$1"
        run_tests "tests/systems/test_$1_kernel.py"
        ;;
    esac
}

if [[ ${1:-} == --inside ]]; then
    run_inside "$2"
    exit
fi

(($#)) || set -- debian glibc gvisor aarch64
scripts/packages.sh install systems
failed=()
for part; do
    case $part in
    debian) root=(--fresh trixie) ;;
    glibc) root=(--fresh sid) ;;
    gvisor | aarch64) root=(trixie) ;;
    *) echo "There is no part '$part'. Choose from debian, glibc, gvisor and aarch64." >&2 && exit 2 ;;
    esac
    scripts/in-debian.sh "${root[@]}" scripts/systems.sh --inside "$part" || failed+=("$part")
done
((${#failed[@]} == 0)) || { echo "Failed: ${failed[*]}" >&2 && exit 1; }
