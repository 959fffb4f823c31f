"""Phase 1: read every file into steps that have one spelling."""
