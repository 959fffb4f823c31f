"""Phase 2: decide which jobs, groups, hardware and files say all of that once."""
