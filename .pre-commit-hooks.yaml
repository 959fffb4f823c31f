# Deleting or moving any file can leave a `sources` entry dead, and pre-commit passes no deleted
# files, so the check runs on every commit.
- id: pipegen-check
  name: pipegen check
  description: Check every Buildkite pipeline against the rules, the contracts and the lock.
  entry: pipegen check
  language: python
  pass_filenames: false
  always_run: true
- id: pipegen-lock
  name: pipegen lock
  description: Bring platforms/pipegen.lock up to date, and stop the commit if that changed it.
  entry: pipegen lock
  language: python
  pass_filenames: false
  always_run: true
# A step may depend on a key in another file, so the whole folder is linted. `args` names others.
- id: pipegen-lint
  name: pipegen lint
  description: Check the Buildkite pipeline files in .buildkite, with no pipegen project.
  entry: pipegen lint
  args: [.buildkite]
  language: python
  pass_filenames: false
  files: \.(ya?ml|json)$
