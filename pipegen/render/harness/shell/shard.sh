# Makes pytest load the plugin that keeps only this shard's test files.
pipegen_split() {
  case :${PYTHONPATH-}: in *":$pipegen_plugin:"*) ;; *)
    PYTHONPATH=$pipegen_plugin${PYTHONPATH:+:$PYTHONPATH} ;; esac
  case ,${PYTEST_PLUGINS-}, in *,pipegen_shard,*) ;; *)
    PYTEST_PLUGINS=pipegen_shard${PYTEST_PLUGINS:+,$PYTEST_PLUGINS} ;; esac
  export PYTHONPATH PYTEST_PLUGINS PIPEGEN_SHARD="$pipegen_shard"
}
## The plugin creates `runs`, and leaves it empty if only other shards have tests to execute.
# shellcheck disable=SC2034,SC2154
pipegen_end_split() {
  pipegen_is_idle=0
  if [ -e "$pipegen_plugin/runs" ]; then
    [ -s "$pipegen_plugin/runs" ] || pipegen_is_idle=1
  elif [ "$pipegen_status" = 0 ]; then
    echo "pipegen: no pytest run was split, so every shard did the same work" >&2
  fi
  rm -rf "$pipegen_plugin"
}
pipegen_shard=${BUILDKITE_PARALLEL_JOB-}
# shellcheck disable=SC2154
if ! [ "$pipegen_shard" -lt "$pipegen_shards" ] 2>/dev/null ||
  [ "${BUILDKITE_PARALLEL_JOB_COUNT:-$pipegen_shards}" != "$pipegen_shards" ]; then
  echo "pipegen: this job needs BUILDKITE_PARALLEL_JOB, as one of $pipegen_shards shards" >&2
  exit 1
fi
pipegen_plugin=$(mktemp -d 2>/dev/null || mktemp -d "$PWD/.pipegen.XXXXXX") || exit
printf '%s\n' "${BUILDKITE_BUILD_CHECKOUT_PATH:-$PWD}" "$PWD" >"$pipegen_plugin/checkouts"
