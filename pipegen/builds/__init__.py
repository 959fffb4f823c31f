"""Finished builds: fetching their records, and judging what they prove."""
