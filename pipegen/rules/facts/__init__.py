"""What the checks ask about a pipeline: its scripts, tests, conditions and files."""
