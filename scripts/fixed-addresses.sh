#!/bin/sh
# Usage: fixed-addresses.sh COMMAND...
# Runs it without random addresses, where that is allowed; containers often forbid it.
if setarch --addr-no-randomize true 2>/dev/null; then
    exec setarch --addr-no-randomize "$@"
fi
exec "$@"
