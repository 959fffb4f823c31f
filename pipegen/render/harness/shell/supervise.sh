# Starts the script $1 in a shell of its own, and leaves this one free to hear a signal.
pipegen_start() {
  ## `&` closes the standard input and ignores INT. This restores the input, and in bash INT too.
  { (trap - INT QUIT; export PIPEGEN_JOB="$pipegen_id"; eval "set --; $1") <&3 3<&- & } 3<&0
  pipegen_pid=$!
}
# Ends that shell and all that it started: TERM, then KILL after $1 seconds.
pipegen_stop() {
  pipegen_pids=$pipegen_pid pipegen_signal=TERM pipegen_left=$1
  while [ "$pipegen_left" -ge -1 ]; do
    ## A process group would need `setsid` or a terminal, and daemons leave their group. So we
    ## look for processes that have PIPEGEN_JOB set, and for all of their descendants.
    pipegen_pids="$pipegen_pids $(grep -ls "PIPEGEN_JOB=$pipegen_id" /proc/[0-9]*/environ)"
    pipegen_pids=$(cat /proc/[0-9]*/stat 2>/dev/null | PIDS=$pipegen_pids awk '
      BEGIN { for (n = split(ENVIRON["PIDS"], pids, /[^0-9]+/); n; n--) ours[pids[n]] }
      { pid = $1; sub(/.*\) /, ""); if ($1 != "Z") parent[pid] = $2 }
      END { for (pid in parent) for (up = pid; up in parent; up = parent[up])
        if (up in ours) { print pid; break } }' | sort -n)
    [ -n "$pipegen_pids" ] || break
    [ "$pipegen_left" -gt 0 ] || pipegen_signal=KILL
    # shellcheck disable=SC2086
    kill -s "$pipegen_signal" $pipegen_pids
    sleep 1
    pipegen_signal=0 pipegen_left=$((pipegen_left - 1))
  done 2>/dev/null
}
## The agent allows a cancelled job ten seconds, and `after` needs some of them.
pipegen_cancel() {
  [ -n "$pipegen_pid" ] || exit "$1"
  trap : HUP INT TERM; pipegen_cancelled=$1; pipegen_stop 3
}
# shellcheck disable=SC2034
pipegen_began=$(date +%s) pipegen_pid='' pipegen_cancelled=''
## This gets the shell's pid without two dollar signs, which Kubernetes may turn into one.
pipegen_id=$(sh -c 'echo "$PPID"')@$pipegen_began
trap 'pipegen_cancel 129' HUP; trap 'pipegen_cancel 130' INT; trap 'pipegen_cancel 143' TERM
