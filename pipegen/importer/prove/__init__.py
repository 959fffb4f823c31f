"""Phase 4: check that the new files render the imported pipelines, and change nothing else."""
