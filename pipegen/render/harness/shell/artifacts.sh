pipegen_check_artifact() {
  # shellcheck disable=SC2034
  pipegen_found=1
  [ -s "$1" ] || pipegen_fail "the artifact $1 is empty"
}
