"""Phase 2: turn the steps into jobs, groups, hardware and files, with little repetition."""
