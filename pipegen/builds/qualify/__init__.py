"""Whether finished builds prove a pipeline."""
