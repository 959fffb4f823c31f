"""Existing pipelines into a catalogue."""
