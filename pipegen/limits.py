"""What pipegen is willing to read, far above real use. See docs/reference/limits.md."""

FILE_BYTES = 8 * 1024 * 1024
FILE_LINES = 500_000
NESTING = 64
YAML_WRITTEN_VALUES = 400_000  # in one file, keys included
YAML_VALUES = 1_000_000  # in one file, with aliases expanded
ANCESTORS = 256  # the definitions that one job or hardware entry extends
JOBS = 20_000
JOB_DEFINITIONS = 200_000  # of all jobs together, each with all that it extends
PLANNED_JOBS = 100_000  # with each job counted once for each of its platforms and levels
JOB_SIZE = 16 * 1024  # characters of a job's values, and of those computed on the way
JOB_SIZE_RESERVE = 32 * 1024 * 1024  # for what larger jobs take beyond that, all together
FAULTS = 200  # wrong or repeated fields in one file; then reading stops
HINTS = 20  # searches for the nearest name among all the steps of a pipeline
EXPRESSION_LENGTH = 2_000  # of its code, in characters
EXPRESSION_FUEL = 20_000
EXPRESSION_SIZE = 128 * 1024  # of its value, in characters
TEMPLATE_FUEL = 2_000_000
SHELL_COMMANDS = 10_000  # that are followed in one job's script, with all that it calls
SHELL_ROUNDS = 64  # of a loop that are followed one by one
SHELL_WORDS = 1_000  # in one command or array
SHELL_VALUE = 64 * 1024  # of one word, in characters
JUNIT_TESTS = 200_000  # in one report
JUNIT_ELEMENTS = 1_000_000
JUNIT_TAG_BYTES = 16 * 1024 * 1024  # of one tag, with its attributes
JUNIT_DOWNLOAD_BYTES = 1024**3
TIMED_FILES = 10_000  # of one sharded job; more names do not fit into its script
