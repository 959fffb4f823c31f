"""Reading YAML as the Buildkite agent does, and finding the line of a value."""
