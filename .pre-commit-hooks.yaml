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
