# An example: the CI of an imaginary multimodal inference server. Its queues, images and paths
# are made up. `pipegen --example list` shows what runs where.
version: 1

levels:
  ready:
    when: build.pull_request.labels includes "ready"
    budget_minutes: 40
    vars: {suite: core_model}
  merge:
    when: >-
      build.pull_request.labels includes "merge-test" || build.merge_queue.base_branch != null ||
      (build.branch == "main" && build.env("NIGHTLY") != "1")
    budget_minutes: 75
    vars: {suite: advanced_model}
  nightly:
    when: build.pull_request.labels includes "nightly-test" || build.env("NIGHTLY") == "1"
    run_all_when: build.env("NIGHTLY") == "1" # a label on a pull request still filters
    budget_minutes: 330
    vars: {suite: full_model}

vars:
  # Each level sets `suite` and each platform sets `marker`.
  pytest: >-
    pytest -m "${{ vars.suite }} and ${{ vars.marker }}" --junitxml=results/${{ job }}.xml
  shard: --shard-id="$BUILDKITE_PARALLEL_JOB" --num-shards="$BUILDKITE_PARALLEL_JOB_COUNT"

pipeline:
  env:
    HF_HUB_DOWNLOAD_TIMEOUT: 300

paths:
  engine: [app/engine/, app/scheduler/, app/workers/, tests/conftest.py]
  diffusion: [engine, app/diffusion/, tests/diffusion/]
  speech: [engine, app/speech/, tests/speech/]
  omni: [engine, app/omni/, tests/omni/]
  serving: [engine, app/serving/, tests/serving/]

changes:
  ignore: [docs/, "**/*.md"]
  run_all: [docker/, pyproject.toml]

selection_tests: # `pipegen check` runs these
  a-speech-change-spares-the-diffusion-jobs:
    platforms: [cuda, amd]
    labels: [ready]
    files: [app/speech/vocoder.py]
    picks: [ready]
    runs: [unit, Speech]
    skips: [Diffusion]
  the-nightly-runs-after-a-change-to-the-docs:
    platforms: [amd]
    branch: main
    env: {NIGHTLY: "1"}
    files: [README.md]
    runs: [text-to-video]

# Pipelines without levels: `pipegen render release`.
pipelines:
  release:
    vars:
      package: omni
      queue: release-cpu
      staging_image: registry.example/omni-staging
      image: registry.example/omni
      architectures:
        x86_64: {queue: release-cpu}
        aarch64: {queue: release-arm64}
  rebase:
    vars:
      platform: cuda
      queue: cpu
      pipegen: &pipegen https://git.example.invalid/pipegen.git
      build: [./ci/build-image.sh cuda "$BUILDKITE_COMMIT"]
      conditions: {nightly: build.env("NIGHTLY") == "1"}
  entry-cuda: {template: entry, vars: {platform: cuda, queue: cpu, pipegen: *pipegen}}
  entry-amd: {template: entry, vars: {platform: amd, queue: amd-cpu, pipegen: *pipegen}}
  entry-intel: {template: entry, vars: {platform: intel, queue: cpu, pipegen: *pipegen}}
  entry-npu: {template: entry, vars: {platform: npu, queue: arm64-cpu, pipegen: *pipegen}}

rules:
  dead-path: "off" # the paths above are imaginary; a real project leaves this on
  amd-keeps-up: warning

contracts:
  ready-stays-cheap:
    reason: it runs on every push to a pull request
    match: {level: ready}
    forbid: {gpus: {min: 8}}
    max_gpu_minutes: 2000
  amd-keeps-up:
    reason: whatever is tested on CUDA is tested on ROCm, or says why not
    match: {platform: cuda}
    counterpart_on: [amd]
