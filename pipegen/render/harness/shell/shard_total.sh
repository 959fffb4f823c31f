# Publishes this shard's number $2 under the name $1. Returns 1 if the job cannot reach the agent.
# Sets pipegen_total to the sum over all the shards, or to nothing while some are missing.
## Each shard writes before it reads, so the last one to finish always sees every number.
# shellcheck disable=SC2154
pipegen_add_up() {
  [ -n "${BUILDKITE_AGENT_ACCESS_TOKEN-}" ] && [ -n "${BUILDKITE_STEP_KEY-}" ] &&
    command -v buildkite-agent >/dev/null || return 1
  pipegen_key=pipegen-$BUILDKITE_STEP_KEY-$1 pipegen_total=0 pipegen_other=0
  buildkite-agent meta-data set "$pipegen_key-$pipegen_shard" "$2" ||
    pipegen_fail "could not tell the other shards what this one found"
  while [ "$pipegen_other" -lt "$pipegen_shards" ]; do
    pipegen_number=$(buildkite-agent meta-data get --default none "$pipegen_key-$pipegen_other") ||
      pipegen_fail "could not read what the other shards found"
    case $pipegen_number in '' | *[!0-9]*) pipegen_total=''; return 0 ;; esac
    pipegen_total=$((pipegen_total + pipegen_number)) pipegen_other=$((pipegen_other + 1))
  done
}
