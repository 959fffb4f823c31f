"""pytest's command line: its options, and the expressions of `-m` and `-k`."""
