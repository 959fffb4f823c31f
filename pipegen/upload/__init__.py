"""A rendered pipeline into a running build: in batches that fit, each of them only once."""
