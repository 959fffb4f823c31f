"""What `pipegen explain` shows: where a job runs, why, and where its values are written."""
