pipegen_fail() {
  printf 'pipegen: %s\n' "$1" >&2
  [ "$pipegen_status" != 0 ] || pipegen_status=1
}
