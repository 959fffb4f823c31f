"""Upload a rendered pipeline to a running build, in batches, and each step only once."""
