"""The catalogue: its files, its models, and its expressions."""
