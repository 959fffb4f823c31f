"""Turning finished builds and JUnit reports into timings."""
