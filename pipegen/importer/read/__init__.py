"""Phase 1: find out what each file is, and read its steps."""
