"""The shell around a job's commands, for the jobs that ask for it."""
