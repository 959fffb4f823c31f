# yaml-language-server: $schema=../schema/jobs.json
# Any number of job files may lie below this folder.
defaults:
  timeout_in_minutes: 20

jobs:
  unit: # with no `platforms`, a job runs on all of them
    label: Unit tests
    levels: [ready, merge, nightly]
    artifact_paths: ["results/*.xml"]
    commands: # written just as the shell should get them: no $$
      - pytest tests/unit -m "${{ vars.suite }} and ${{ vars.marker }}" --junitxml=results/unit.xml

  distributed:
    label: Distributed tests
    levels: [merge, nightly]
    gpus: 2
    commands:
      - pytest tests/distributed -m "${{ vars.suite }} and ${{ vars.marker }}"
    platforms:
      cuda:
      amd: {timeout_in_minutes: 30}
