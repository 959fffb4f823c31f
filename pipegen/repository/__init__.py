"""A git repository: its files now or at a commit, path matching, and safe writes."""
