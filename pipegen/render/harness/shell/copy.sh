# Copies a file to the same path in the checkout, where the agent looks for artifacts.
pipegen_copy() {
  # shellcheck disable=SC2154
  set -- "$1" "$pipegen_checkout/$1"
  ## `cp` would keep the file's mode, so that perhaps only the container's user could read it.
  # shellcheck disable=SC3013
  [ "$1" -ef "$2" ] || { mkdir -p "${2%/*}" && cat <"$1" >"$2"; } ||
    pipegen_fail "could not copy $1 to the checkout"
}
