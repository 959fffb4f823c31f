"""What runs where, what is missing, what it can cost, and what waits for what."""
