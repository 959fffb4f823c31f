version: 1
levels:
  ready: {when: 'build.pull_request.id != null', budget_minutes: 120}
  merge: {when: 'build.branch == "main" || build.merge_queue.base_branch != null'}
  nightly: {when: 'build.source == "schedule"'}
vars: {image: "registry.example/app:$BUILDKITE_COMMIT"}
paths:
  shared: [app/core/]
changes: {ignore: ["*.out"], run_all: [pytest.ini], push_base: parent}
tests:
  mounts: [/app]
  unrun: {tests/manual/: run by hand}
pipelines:
  start-amd:
    template: entry
    vars: {platform: amd, queue: cpu, cache: true, pipegen: "https://git.example.invalid/pipegen.git", pipegen_ref: 4f83a08}
  start-cuda:
    template: entry
    vars: {platform: cuda, queue: cpu, pipegen: "https://git.example.invalid/pipegen.git"}
contracts:
  core-runs-on-amd: {match: {platform: amd, level: ready}, require_tests: core}
  amd-keeps-up: {match: {platform: cuda}, counterpart_on: [amd]}
