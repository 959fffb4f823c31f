"""Phase 3: add what was decided to the text of the project's files, in memory."""
