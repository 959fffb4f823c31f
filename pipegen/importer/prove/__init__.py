"""Phase 4: render the new files, and compare the result with what was read."""
