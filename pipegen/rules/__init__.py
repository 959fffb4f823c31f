"""Find mistakes in pipelines that Buildkite would accept, for `check` and `lint`."""
