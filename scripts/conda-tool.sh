#!/usr/bin/env bash
# Usage: conda-tool.sh NAME VERSION
# Prints the path of a tool that Debian lacks, installing it into the user's cache on first use.
set -euo pipefail

name=${1:?usage: conda-tool.sh NAME VERSION}
version=${2:?usage: conda-tool.sh NAME VERSION}
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/cairn/$name-$version

if [[ ! -x $prefix/bin/$name ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "$name $version is needed. Install micromamba, which will fetch it from conda-forge," \
            "or install $name yourself and set ${name^^} to its path." >&2
        exit 1
    fi
    echo "Installing $name $version from conda-forge into $prefix" >&2
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$name=$version" >&2
fi
echo "$prefix/bin/$name"
