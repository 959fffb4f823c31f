"""The schema and the rules on anyone's pipeline files, with no project."""
