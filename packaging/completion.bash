# Completes cairn and cairn-pprof in bash. It needs the bash-completion package.
# shellcheck shell=bash

# _cairn_describe COMMAND sets `commands`, and what the command takes: `options` maps each spelling
# to its value, or to nothing for a flag; `operands` lists the first values; `rest` is any after them.
# A value is a kind, which _cairn_offer knows, and any words.
# @COMMANDS@

_cairn_offer_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -S "${2-}" -- "$cur")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

_cairn_offer() {
    case ${1%% *} in
    word) _cairn_offer_words "${1#* }" ;;
    key) _cairn_offer_words "${1#* }" = ;;
    list)
        local chosen=${cur%"${cur##*,}"}
        mapfile -t COMPREPLY < <(compgen -W "${1#* }" -P "$chosen" -- "${cur##*,}")
        compopt -o nospace
        ;;
    command) _cairn_offer_words "$commands" ;;
    file) _filedir ;;
    folder) _filedir -d ;;
    pid) _pids ;;
    esac
}

# Hands the line from words[$1] on to that program's completion. COMP_WORDS is also split at = and :.
_cairn_offer_program() {
    local before offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ $before ]] && ((offset < COMP_CWORD)); do
        before=${before:${#COMP_WORDS[offset++]}}
    done
    _command_offset "$offset"
}

_cairn() {
    # shellcheck disable=SC2034 # prev is one of _init_completion's results
    local cur prev words cword commands rest='' operands=()
    local -A options=()
    _init_completion -n =: || return
    _cairn_describe "${words[1]}"
    if ((cword == 1)); then
        [[ $cur == -* ]] && commands='--help --version'
        _cairn_offer command
        return
    fi

    local i word awaited='' seen=0 takes_options=1
    for ((i = 2; i <= cword; i++)); do
        word=${words[i]}
        if [[ $awaited ]]; then
            ((i < cword)) || _cairn_offer "$awaited"
            awaited=
        elif [[ $takes_options && $word == -* ]]; then
            if ((i < cword)); then
                [[ $word == -- ]] && takes_options=
                # Of joined letters, as in -qo, the last may await a value.
                [[ $word =~ ^-[[:alpha:]]+$ && ! ${options[${word:0:2}]-} ]] && word=-${word: -1}
                awaited=${options[$word]-}
            elif [[ $cur == --*=* ]]; then
                cur=${cur#*=}
                _cairn_offer "${options[${word%%=*}]-}"
            else
                _cairn_offer_words "$(compgen -W "${!options[*]}" -- --)"
            fi
        elif [[ ${operands[seen]-} == program ]]; then
            _cairn_offer_program "$i"
            return
        elif ((i < cword)); then
            seen=$((seen + 1))
        else
            _cairn_offer "${operands[seen]-$rest}"
        fi
    done
}

_cairn_pprof() {
    # shellcheck disable=SC2034 # results of _init_completion
    local cur prev words cword split
    _init_completion -s || return
    if [[ $cur == -* ]]; then
        _cairn_offer_words "$(_parse_help "$1")"
    else
        _filedir
    fi
}

complete -F _cairn cairn
complete -F _cairn_pprof cairn-pprof
