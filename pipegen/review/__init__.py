"""What a change to the catalogue means: the lock, checks, diffs, reports and qualification."""
