"""What pipegen is willing to read. Each limit is far above real use; see docs/limits.md."""

FILE_BYTES = 8 * 1024 * 1024
NESTING = 64
YAML_VALUES = 1_000_000  # in one file, with aliases expanded
JOBS = 20_000
EXPRESSION_FUEL = 20_000
TEMPLATE_FUEL = 2_000_000
