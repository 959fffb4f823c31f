version: 1
levels:
  ready: {when: 'build.pull_request.labels includes "ready"', vars: {suite: core}}
  merge:
    when: build.branch == "main" || build.merge_queue.base_branch != null
    vars: {suite: full}
    parts: {Models: 'build.env("MODELS") == "1"'}
vars: {image: "registry.example/app:$BUILDKITE_COMMIT"}
pipeline:
  env: {CACHE: /cache, MODELS_DIR: $CACHE/models}
paths:
  shared: [app/core/, "!app/core/**/*.md"]
changes: {ignore: [docs/], run_all: [setup.py]}
external_keys: [lint]
pipelines:
  entry: {vars: {platform: amd, queue: cpu, pipegen: "https://git.example.invalid/pipegen.git"}}
  rebase:
    vars: {platform: cuda, queue: cpu, pipegen: "https://git.example.invalid/pipegen.git", pipegen_ref: v1, build: [make image]}
contracts:
  small-ready: {match: {level: ready}, max_jobs: 20}
selection_tests:
  lora-only: {labels: [ready], platforms: [amd], files: [app/lora/a.py], runs: [lora], skips: [speech]}
