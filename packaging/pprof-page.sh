#!/usr/bin/env bash
# Usage: pprof-page.sh CAIRN_PPROF OUTPUT
# Makes the man page of cairn-pprof from its help, since its flags are not in the table of commands.
set -euo pipefail

help=$("$1" --help)
{
    cat <<'END'
.TH CAIRN\-PPROF 1 "" Cairn "Cairn Manual"
.nr HY 0
.nh
.ad l
.SH NAME
cairn\-pprof \- read profiles with the command line of gperftools' pprof
END
    sed -E -e '/^$/d; s/-/\\-/g' -e "s/'/\\\\(aq/g" \
        -e 's/^Usage: (\S+) (.*)/.SH SYNOPSIS\n.B \1\n\2\n.SH DESCRIPTION/' \
        -e 's/^Examples:$/.SH EXAMPLES\n.EX/; s/^([A-Za-z ]+):$/.SH \U\1/' \
        -e 's/^  (\\-\S+) +/.TP\n.B \1\n/; s/^  //' <<<"$help"
    cat <<'END'
.EE
.SH SEE ALSO
.BR cairn (1)
END
} >"$2"
