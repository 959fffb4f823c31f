# Calls $1 with each file in the folder $2 that matches the glob $3.
## As for the agent, dotfiles are ordinary and `**` follows no links.
pipegen_each() {
  case $3 in '**/'*) pipegen_each "$1" "$2" "${3#*/}" ;; esac
  case ${3%%/*} in
  "$3" | *[[*?\\]*) ;;
  *) pipegen_each "$1" "$2${3%%/*}/" "${3#*/}"; return ;;
  esac
  for pipegen_path in "$2"* "$2".[!.]* "$2"..?*; do
    # shellcheck disable=SC2254
    case ${pipegen_path##*/} in ${3%%/*}) ;; *) continue ;; esac
    if [ -d "$pipegen_path" ]; then
      case $3 in
      '**/'*) [ -L "$pipegen_path" ] || pipegen_each "$1" "$pipegen_path/" "$3" ;;
      */*) pipegen_each "$1" "$pipegen_path/" "${3#*/}" ;;
      esac
    elif [ -f "$pipegen_path" ] && [ "$3" = "${3#*/}" ]; then
      "$1" "$pipegen_path"
    fi
  done
}
