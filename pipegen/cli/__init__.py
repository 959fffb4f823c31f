"""The command line: the only code that prints, exits, writes files or reads the environment."""
