bases:
  model:
    group: Models
    before: [export MODE=test]
    sources: [shared, "app/${{ variant }}/"]
jobs:
  models:
    extends: model
    levels: [ready, merge]
    before: ["${{ inherited }}", "export MODEL=${{ variant }}"]
    commands: ["pytest tests/${{ variant }} -m core"]
    variants:
      lora: {gpus: 2, platforms: {amd: {hardware: mi325}, cuda: }}
      speech: {timeout_in_minutes: "${{ inherited * 2 }}", expect: {devices: true}}
  publish:
    levels: [merge]
    depends_on: [models]
    keep_going: true
    cleanup_minutes: 5
    commands: [echo make wheel > wheel.log, echo done]
    after: [echo "$PIPEGEN_STATUS"]
    artifact_paths: [wheel.log]
    expect: {artifacts: [wheel.log]}
  smoke:
    levels: [nightly]
    commands: [python -c "import app"]
  counted:
    levels: [nightly]
    commands: [pytest tests/lora -m core --junitxml=core.xml]
    artifact_paths: [core.xml]
    expect: {junit: core.xml, tests: 1}
  sharded:
    levels: [nightly]
    shard: {minutes: 15}
    commands: [pytest tests -m slow --junitxml=slow.xml]
    artifact_paths: [slow.xml]
