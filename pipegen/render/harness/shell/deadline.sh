# Runs the script $2, and stops it after $1 seconds.
pipegen_within() {
  sleep "$1" >/dev/null 2>&1 &
  # shellcheck disable=SC2034
  pipegen_timer=$! pipegen_script=$2
  ## POSIX has no `wait -n`, so the script kills the timer when it ends.
  # shellcheck disable=SC2016
  pipegen_start 'trap "kill -s KILL $pipegen_timer 2>/dev/null" EXIT; (eval "$pipegen_script")'
  if wait "$pipegen_timer" 2>/dev/null; then
    echo "pipegen: timed out: stopping $3 to leave time for cleanup" >&2
    pipegen_stop 10
    return 124
  fi
  { kill -s KILL "$pipegen_timer"; wait "$pipegen_timer"; } 2>/dev/null
  # shellcheck disable=SC2154
  wait "$pipegen_pid"
}
