# yaml-language-server: $schema=schema/settings.json
version: 1

# Levels are not cumulative: each job lists the ones it runs at.
# `when` is in Buildkite's `if` language, and decides what `--level auto` picks.
levels:
  ready:
    when: build.pull_request.labels includes "ready"
    vars: {suite: fast}
  merge:
    when: (build.branch == "main" || build.merge_queue.base_branch != null) && build.env("NIGHTLY") != "1"
    vars: {suite: standard}
  nightly:
    when: build.env("NIGHTLY") == "1"
    run_all_when: "true" # `--changed` leaves out nothing here
    vars: {suite: full}

# Under `--changed`, a change to nothing but these runs no job.
changes:
  ignore: [docs/, "**/*.md"]
