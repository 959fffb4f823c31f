"""Turn a plan into a pipeline with templates, and verify the result."""
