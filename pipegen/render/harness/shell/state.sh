# Hands variables on to `after`, which has to outlive the commands' shell.
pipegen_save() {
  ## Appending keeps the earlier values if this shell is killed. Only bash can list functions.
  # shellcheck disable=SC2086,SC2154,SC2163,SC3044
  (set +e; umask 077; unset IFS PWD; export pipegen_state $pipegen_names
    { export -p; typeset -f; } >>"$pipegen_state") 2>/dev/null || :
}
pipegen_state=$(mktemp 2>/dev/null || mktemp "$PWD/.pipegen.XXXXXX") || exit
