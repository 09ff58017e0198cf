#!/usr/bin/env bash
# Usage: PREFIX=FOLDER [DESTDIR=FOLDER] install.sh install|uninstall [OPTIONS OF cmake --install]
# An installation keeps the list of its files, so it can be removed after a move and without a build.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

action=${1:?usage: install.sh install|uninstall}
shift
: "${PREFIX:?is empty; name a folder, such as /usr/local}"
# Not every shell expands the ~ in `make PREFIX=~/.local`.
prefix=$(realpath --canonicalize-missing --no-symlinks -- "${PREFIX/#\~/~}")
export DESTDIR=${DESTDIR-}
DESTDIR=${DESTDIR/#\~/~}
root=$DESTDIR$prefix
list=lib/cairn/installed-files

fail() {
    echo "$1" >&2
    exit 1
}

# Folders that are Cairn's by name go too, if nothing else is in them.
remove_files() (
    cd "$root"
    xargs --delimiter '\n' rm -f -- <"$list"
    rm "$list"
    for folder in lib/cairn share/doc/cairn share/cmake/Cairn; do
        [[ ! -d $folder ]] || find "$folder" -type d -empty -delete
    done
)

if [[ $action == uninstall ]]; then
    [[ -f $root/$list ]] || fail "make install put nothing in $root. Give the PREFIX where Cairn is."
    [[ -w $root/$list ]] || fail "Cannot change $root. Use sudo."
    remove_files
    echo "Removed Cairn from $root."
    exit
fi

if ! mkdir -p "$root/lib/cairn" || [[ ! -w $root/lib/cairn ]]; then
    fail "Cannot write to $root. Use sudo, or a folder of your own: make install PREFIX=~/.local"
fi
# An older release may have had other files.
[[ ! -f $root/$list ]] || remove_files
cmake --install build --prefix "$prefix" "$@" >/dev/null
while IFS= read -r file || [[ $file ]]; do
    printf '%s\n' "${file#"${prefix%/}/"}"
done <build/install_manifest.txt >"$root/$list"
# After sudo it would be root's, and stop the next installation.
rm build/install_manifest.txt
echo "Installed Cairn in $root."
