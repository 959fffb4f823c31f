"""What changes between two sets of pipelines, job by job and field by field."""
