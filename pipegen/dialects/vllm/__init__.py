"""vLLM: one file of jobs for each area, which a generator turns into the pipeline."""
