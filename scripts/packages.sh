#!/usr/bin/env bash
# Usage: packages.sh check|install GROUP...
# Names, or installs, the packages of those groups in packages.txt that this machine lacks.
set -euo pipefail

action=${1:?usage: packages.sh check|install GROUP...}
shift
groups=" $* "

# Other distributions name their packages differently. There, CMake says what it cannot find.
command -v dpkg-query >/dev/null || exit 0

missing=()
while read -r group package program; do
    [[ $groups == *" $group "* && " ${missing[*]} " != *" $package "* ]] || continue
    if [[ $program ]]; then
        command -v "$program" >/dev/null && continue
    elif [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]]; then
        continue
    fi
    missing+=("$package")
done <"$(dirname "$0")/packages.txt"
((${#missing[@]})) || exit 0

as_root=()
((EUID == 0)) || as_root=(sudo)

drop_optional_if_unknown() {
    local package kept=()
    for package in "${missing[@]}"; do
        [[ $package == *\? && ! $(apt-cache show "${package%\?}" 2>/dev/null) ]] || kept+=("${package%\?}")
    done
    missing=("${kept[@]}")
}

if [[ $action == check ]] || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
    drop_optional_if_unknown
    echo "Missing packages: ${missing[*]}" >&2
    echo "Install them with: ${as_root[*]/%/ }apt-get install ${missing[*]}" >&2
    exit 1
fi

apt_get() {
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get --quiet --yes -o DPkg::Lock::Timeout=300 "$@" </dev/null
}

echo "Installing missing packages: ${missing[*]%\?}"
# A fresh machine has no package lists, and old lists name files that are gone. One broken
# source fails the update but rarely matters, so the installation has the last word.
apt_get update || true
drop_optional_if_unknown
apt_get install --no-install-recommends "${missing[@]}"
