"""Enough of the shell to tell what a job's script runs, and which failures reach its exit."""
