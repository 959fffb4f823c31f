"""Each module here defines one `RULE`. Adding a file adds a rule."""
