#!/usr/bin/env bash
# Usage: node-tool.sh COMMAND ARGS...
# Runs a command with the packages of package-lock.json, and installs them first if need be.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

[[ $root/node_modules -nt $root/package-lock.json ]] ||
    npm ci --prefix "$root" --loglevel error --no-audit --no-fund >&2
PATH=$root/node_modules/.bin:$PATH exec "$@"
