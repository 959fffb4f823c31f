defaults:
  group: Serving
  sources: [serving]
  levels: [ready, merge]
  timeout_in_minutes: 15

jobs:
  api:
    label: HTTP API %N/%t
    parallelism: 2
    commands: ["${{ vars.pytest }} tests/serving/api ${{ vars.shard }}"]

  streaming:
    label: Streaming
    commands: ["${{ vars.pytest }} tests/serving/streaming"]

  cancellation:
    label: Request cancellation
    levels: [ready]
    commands: ["${{ vars.pytest }} tests/serving/cancellation"]

  metrics:
    label: Metrics
    levels: [ready]
    commands: ["${{ vars.pytest }} tests/serving/metrics"]
    platforms: [cuda, amd]
