#compdef cairn cairn-pprof

# @COMMANDS@

_cairn() {
  if [[ $service == cairn-pprof ]]; then
    _gnu_generic
    return
  fi
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  _arguments -C : \
    '(- : *)'{-h,--help}'[list the commands]' \
    '(- : *)--version[show the version]' \
    '(-):command:_cairn_commands' \
    '*::arguments:->arguments' && return
  [[ $state == arguments ]] || return
  curcontext=${curcontext%:*:*}:cairn-$words[1]:
  _cairn_arguments
}

_cairn "$@"
