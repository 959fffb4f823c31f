# yaml-language-server: $schema=../schema/jobs.json
# Any number of job files may lie below this folder. A job may also have:
#   gpus: 2
#   platforms: [cuda, amd]       # without it, the job runs on all of them
#   sources: [app/lora/]         # under `--changed`, run it only if these or its tests change
#   before: [pip install -e .]   # if the agents do not have your project and pytest
# Write commands as the shell should get them, with no $$.
defaults:
  timeout_in_minutes: 20
  log_sections: true
  artifact_paths: ["results/*.xml"]
