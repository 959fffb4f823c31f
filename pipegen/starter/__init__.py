"""What `pipegen init` writes."""
