"""Which tests a command selects."""
