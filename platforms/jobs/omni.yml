defaults:
  group: Omni models
  sources: [omni]
  timeout_in_minutes: 30
  platforms:
    cuda: {hardware: h100}
    amd:
    intel: {unsupported: the models do not fit in 24 GB}
    npu:

jobs:
  omni: # two jobs: omni-offline and omni-online
    label: Omni ${{ variant }}
    gpus: 2
    commands: ["${{ vars.pytest }} tests/omni/${{ variant }}"]
    levels:
      ready:
      merge:
      nightly: {timeout_in_minutes: 120}
    variants:
      offline:
        label: ${{ inherited }} %N/%t
        parallelism: 2
        commands: ["${{ inherited[0] }} ${{ vars.shard }}"]
      online:

  vision:
    label: Image understanding
    levels: [ready, merge]
    commands: ["${{ vars.pytest }} tests/omni/vision"]

  audio:
    label: Audio understanding
    commands: ["${{ vars.pytest }} tests/omni/audio"]
    levels:
      ready:
      merge:
      nightly: {timeout_in_minutes: 60}

  replicas:
    label: Several replicas
    levels: [merge, nightly]
    gpus: 4
    timeout_in_minutes: 60
    commands: ["${{ vars.pytest }} tests/omni/replicas"]
    platforms:
      npu: {unsupported: one replica per node}
