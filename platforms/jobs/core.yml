defaults:
  group: Core
  levels: [ready, merge]
  timeout_in_minutes: 20

jobs:
  unit:
    label: Unit %N/%t
    parallelism: 4
    commands: ["${{ vars.pytest }} tests/unit ${{ vars.shard }}"]
    platforms:
      cuda:
      amd:
      intel: {parallelism: 2, timeout_in_minutes: 35}
      npu: {parallelism: 2, timeout_in_minutes: 35}

  engine:
    label: Engine
    sources: [engine, tests/engine/]
    commands: ["${{ vars.pytest }} tests/engine"]

  scheduler:
    label: Scheduler
    levels: [ready]
    sources: [engine, tests/scheduler/]
    timeout_in_minutes: 10
    commands: ["${{ vars.pytest }} tests/scheduler"]

  model-executor:
    label: Model executor %N/%t
    parallelism: 3
    sources: [engine, app/models/, tests/models/]
    commands: ["${{ vars.pytest }} tests/models ${{ vars.shard }}"]
    platforms:
      cuda:
      amd: {timeout_in_minutes: 30}

  sampling:
    label: Sampling
    sources: [engine, tests/sampling/]
    commands: ["${{ vars.pytest }} tests/sampling"]

  graph-capture:
    label: Graph capture
    levels: [ready]
    sources: [engine, tests/graphs/]
    commands: ["${{ vars.pytest }} tests/graphs"]
    platforms:
      cuda:
      amd: {soft_fail: true}
      intel: {unsupported: no graph capture on XPU}
      npu: {unsupported: no graph capture on Ascend}

  stage-transfer:
    label: Transfer between stages
    gpus: 2
    sources: [engine, tests/transfer/]
    commands: ["${{ vars.pytest }} tests/transfer"]

  pipeline-parallel:
    label: Pipeline parallelism
    levels: [merge, nightly]
    gpus: 4
    timeout_in_minutes: 45
    sources: [engine, tests/parallel/]
    commands: ["${{ vars.pytest }} tests/parallel"]
    expect: {devices: true} # by the device_probe of each platform
    platforms:
      cuda: {hardware: h100}
      amd:
      intel: {unsupported: no machine has four cards}
      npu: {levels: [nightly]}
