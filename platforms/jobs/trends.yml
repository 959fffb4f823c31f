defaults:
  levels: [nightly]
  timeout_in_minutes: 120
  platforms:
    cuda: {hardware: h100}
    amd:

groups:
  accuracy: {label: Accuracy}
  performance: {label: Performance}

jobs:
  image-accuracy:
    label: Image quality %N/%t
    group: accuracy
    parallelism: 2
    commands: ["${{ vars.pytest }} tests/accuracy/image ${{ vars.shard }}"]

  speech-accuracy:
    label: Word error rate
    group: accuracy
    commands: ["${{ vars.pytest }} tests/accuracy/speech"]
    platforms:
      npu:

  throughput:
    label: Throughput of {{matrix}}
    group: performance
    gpus: 2
    matrix: [diffusion, speech]
    soft_fail: true
    commands:
      - python benchmarks/run.py {{matrix}} --output results/{{matrix}}.json
    expect: {artifacts: ["results/{{matrix}}.json"]}

  soak:
    label: Soak
    group: performance
    gpus: 4
    timeout_in_minutes: 310
    cleanup_minutes: 10 # a hang is stopped at minute 300, in time to save the logs
    commands: ["${{ vars.pytest }} tests/soak"]
    after: [./ci/save-diagnostics.sh results/diagnostics]
    expect: {junit: results/soak.xml, tests: 3}

  trend-report:
    label: Trend report
    queue: cpu
    timeout_in_minutes: 10
    setup: []
    depends_on: [accuracy, performance]
    allow_dependency_failure: true
    commands:
      - buildkite-agent artifact download "results/*" .
      - python benchmarks/report.py results --output results/trends.html
    platforms:
      cuda: {hardware: null}
      amd: {hardware: null}
