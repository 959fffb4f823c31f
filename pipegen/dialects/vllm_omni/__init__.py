"""vLLM-Omni: Buildkite pipelines with a few private keys, and AMD suites for a template."""
