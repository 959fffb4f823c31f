# This repository's own pipeline. Its agents need Python 3.10 or later, git, make, Go and micromamba.
steps:
  - label: ":pytest: Tests, ruff and mypy"
    key: test
    timeout_in_minutes: 30
    commands: [.ci/run]

  - label: ":lock: Check the example catalogue"
    key: check
    timeout_in_minutes: 10
    commands:
      - make install
      - .venv/bin/pipegen check

  - label: ":mag: Show what this changes in the example's pipelines"
    key: diff
    if: build.pull_request.id != null
    timeout_in_minutes: 10
    commands:
      - make install
      - git fetch --quiet origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
      - base=$$(git merge-base FETCH_HEAD HEAD)
      # Not a pipe, which would hide a failure on its left.
      - changes=$$(.venv/bin/pipegen diff "$$base" --format markdown)
      - printf '%s\n' "$$changes" | buildkite-agent annotate --context pipegen-diff --style info
