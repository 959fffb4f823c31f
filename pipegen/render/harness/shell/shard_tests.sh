# Checks a report, and adds up how many tests are due in earlier shards, here, and in all.
pipegen_check_share() {
  pipegen_had=$pipegen_tests
  pipegen_check_report "$1" || return
  # shellcheck disable=SC2046
  set -- $(grep '^<!-- pipegen ' -- "$1")
  ## A report without the plugin's line may be the same in every shard, so its tests do not count.
  [ $# = 6 ] || { pipegen_tests=$pipegen_had; return; }
  pipegen_earlier=$((pipegen_earlier + $3)) pipegen_own=$((pipegen_own + $4))
  pipegen_all=$((pipegen_all + $5))
}
# Sets this shard's part of $1 tests. The parts of all the shards add up to $1.
## A shard whose tests all skipped has no part, if the other shards have enough tests to run.
pipegen_part_of() {
  pipegen_part=$1
  [ "$pipegen_all" != 0 ] || return 0
  pipegen_part=$(($1 * (pipegen_earlier + pipegen_own) / pipegen_all))
  pipegen_part=$((pipegen_part - $1 * pipegen_earlier / pipegen_all))
  if [ "$pipegen_tests" = 0 ] && [ $((pipegen_all - pipegen_own)) -ge "$1" ]; then
    echo "pipegen: this shard executed no test, and without buildkite-agent cannot see if others did" >&2
    pipegen_part=0
  fi
}
pipegen_earlier=0 pipegen_own=0 pipegen_all=0
