# yaml-language-server: $schema=schema/settings.json
version: 1

# Levels are not cumulative: each job lists the ones that it runs at.
# `when` is in Buildkite's `if` language, and decides what `--level auto` picks.
levels:
  ready:
    when: build.pull_request.labels includes "ready"
  merge:
    when: (build.branch == pipeline.default_branch || build.merge_queue.base_branch != null) && build.env("NIGHTLY") != "1"
  nightly:
    when: build.env("NIGHTLY") == "1"
    run_all_when: "true" # `--changed` leaves out nothing here

# Under `--changed`, a change to nothing but these runs no job.
changes:
  ignore: [docs/, "**/*.md"]
