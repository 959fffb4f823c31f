groups:
  Models: {label: ":robot: Models", depends_on: [lint]}
jobs:
  unit:
    hardware: host
    env: {PYTHON: 3.10}
    commands: ['pytest tests/unit -m ${{ vars.suite }} --basetemp="$PWD/tmp"']
  lora:
    group: Models
    gpus: 2
    sources: [shared, app/lora/]
    artifact_paths: [results/*.xml]
    commands: [pytest tests/lora --junitxml=results/lora.xml]
    platforms:
      amd: {gpus: 4, soft_fail: true}
      cuda:
  speech:
    group: Models
    sources: [app/speech/]
    matrix: [small, large]
    retry: {automatic: [{exit_status: -1, limit: 2}]}
    commands: ["pytest tests/speech -k {{matrix}}"]
  tested: {wait: null, levels: [merge]}
  publish:
    levels: [merge]
    hardware: host
    keep_going: true
    after: [make clean]
    commands: [make wheel, make docs]
  approve: {block: Deploy, levels: [merge]}
  deploy: {trigger: deploy, levels: [merge]}
