"""Reads shell scripts: which programs they run, and which failures reach the exit status."""
