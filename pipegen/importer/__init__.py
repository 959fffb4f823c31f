"""Existing pipelines into a catalogue, in four phases: read, decide, write and prove."""
