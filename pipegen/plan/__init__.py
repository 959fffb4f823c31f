"""From a catalogue to the jobs of one pipeline, in order and with their dependencies."""
