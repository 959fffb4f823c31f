"""What can be wrong with a pipeline that Buildkite would accept, for `check` and `lint` alike."""
