#!/usr/bin/env bash
# Usage: in-debian.sh [--fresh] RELEASE COMMAND...
# Runs a command as root in a minimal Debian, such as trixie or sid, in a copy of the working tree.
# That system is made on first use, or anew with --fresh, and is kept in $CAIRN_ROOTS/RELEASE.
# Its packages come from $CAIRN_MIRROR, or else from the Debian mirror that apt uses here.
set -euo pipefail
self=$(realpath "$0")
cd "$(dirname "$self")/.."

fail() {
    echo "in-debian.sh: $*" >&2
    exit 1
}

find_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p
}

make_root() {
    local mirror=${CAIRN_MIRROR:-$(find_mirror)}
    [[ $mirror ]] || fail "apt knows no Debian mirror here; run apt-get update, or set CAIRN_MIRROR"
    rm -rf --one-file-system "$root"
    mkdir -p "$root"
    echo "Making Debian $release in $root"
    unshare --mount --propagation private \
        debootstrap --variant=minbase "$release" "$root" "$mirror" >"$root.log" 2>&1 ||
        fail "debootstrap failed; see $root.log"
}

# Gives it this machine's way to the network, and what a user has before the README begins.
prepare_root() {
    apt-config dump | grep -E '^Acquire::(https?::Proxy|Check-)' >"$root/etc/apt/apt.conf.d/host" || true
    cp /etc/hosts /etc/resolv.conf "$root/etc"
    mkdir -p "$root/usr/local/share/ca-certificates"
    cp -rL /usr/local/share/ca-certificates "$root/usr/local/share" 2>/dev/null || true
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # packages start no servers
    chmod +x "$root/usr/sbin/policy-rc.d"
    (enter sh -c 'apt-get update && apt-get install -y --no-install-recommends ca-certificates make') \
        >>"$root.log" 2>&1 || fail "apt failed in the new system; see $root.log"
    touch "$root/etc/cairn-ready"
}

# Writes only the files that differ, so that an earlier build stays valid.
copy_tree() {
    local copy=$root/cairn tree
    git init --quiet "$copy"
    tree=$(
        export GIT_DIR=$copy/.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$copy/.git/source-index
        git add --all && git write-tree
    )
    git -C "$copy" read-tree -u --reset "$tree"
}

# The mounts are private, and end with the command. A chroot would forbid user namespaces.
enter() {
    local variables=(HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin) name
    for name in TERM JOBS "${!CAIRN_CORPUS_@}" http_proxy https_proxy no_proxy npm_config_registry; do
        [[ -z ${!name:-} ]] || variables+=("$name=${!name}")
    done
    variables+=(NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt)
    # shellcheck disable=SC2016
    exec unshare --mount --propagation private env -i "${variables[@]}" sh -ec '
        mount --bind "$0" "$0"
        cd "$0"
        for folder in dev proc sys; do mount --rbind /$folder $folder; done
        mount -t tmpfs none dev/shm
        pivot_root . mnt
        umount --lazy /mnt
        cd /cairn
        exec "$@"' "$root" "$@"
}

is_fresh=
if [[ ${1:-} == --fresh ]]; then
    is_fresh=1
    shift
fi
[[ $# -ge 2 && $1 =~ ^[a-z]+$ ]] || fail "usage: in-debian.sh [--fresh] RELEASE COMMAND..."
((EUID == 0)) || fail "debootstrap and mounts need root; use sudo"
release=$1
shift
root=$(realpath --canonicalize-missing "${CAIRN_ROOTS:-build/roots}/$release")

umask 022
if [[ $is_fresh || ! -e $root/etc/cairn-ready ]]; then
    make_root
    mkdir "$root/cairn"
    prepare_root
fi
copy_tree
enter "$@"
