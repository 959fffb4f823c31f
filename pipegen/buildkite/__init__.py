"""What Buildkite and its agent do. Nothing here knows about catalogues."""
