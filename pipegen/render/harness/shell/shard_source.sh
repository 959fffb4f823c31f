# A sourced file may replace the plugin's variables, so they are set again after it.
## In bash, a file that a function sources would `declare` local variables. So bash uses a trap.
# shellcheck disable=SC3028,SC3041,SC3047
if [ -n "${BASH_VERSION-}" ]; then
  set -T; trap '{ pipegen_split "$_"; } 2>/dev/null' DEBUG
else
  # shellcheck disable=SC1090
  pipegen_source() { pipegen_path=$1; shift; . "$pipegen_path"; set -- $?; pipegen_split; return "$1"; }
  alias .=pipegen_source source=pipegen_source
fi
