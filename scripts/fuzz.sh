#!/usr/bin/env bash
# Usage: fuzz.sh quick | fuzz.sh SECONDS [TARGET...]
# Runs the fuzz targets of the sanitized build. `quick` makes a few inputs from a fixed seed; the
# other goes on from the inputs that earlier runs kept. One that fails is saved in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

length=${1:?usage: fuzz.sh quick | fuzz.sh SECONDS [TARGET...]}
shift

# The inputs of a quick pass: a few seconds' worth.
declare -A quick_runs=([allocator]=10000 [constant]=30000 [import]=30000 [instruction]=3000 [jit]=5000 [lines]=30000 [package]=30000 [patch]=3000 [module]=10000 [plt]=30000 [profile]=1000 [ring]=1000 [type_name]=30000 [unwind]=3000)

fuzz() {
    local target=$1 inputs=build/fuzz/$1 limit=("-max_total_time=$length")
    if [[ $length == quick ]]; then
        inputs=$inputs-quick
        limit=(-seed=1 "-runs=${quick_runs[$target]}")
        rm -rf "$inputs"
    fi
    mkdir -p "$inputs"
    # Addresses that the target compares become part of its inputs.
    if CAIRN_FUZZ_SEEDS=$inputs scripts/fixed-addresses.sh \
        "build/sanitized/tests/fuzz/${target}_fuzz" "${limit[@]}" -timeout=60 -reload=0 \
        -rss_limit_mb=4096 -close_fd_mask=1 "-artifact_prefix=build/fuzz/$target-" "$inputs" \
        2>"$inputs.log"; then
        echo "$target: $(grep -aE '^#[0-9]+\s+DONE' "$inputs.log")"
    else
        tail -n 60 "$inputs.log" >&2
        return 1
    fi
}

(($#)) || set -- "${!quick_runs[@]}"
status=0
for target; do
    fuzz "$target" || status=1
done
exit "$status"
