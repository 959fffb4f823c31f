"""Run the schema and the rules on any pipeline file, without a project."""
