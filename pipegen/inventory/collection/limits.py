"""Bounds on the work of reading tests. What lies past one counts as unknown."""

FILE_BYTES = 2 * 1024 * 1024  # its syntax tree takes about 100 times as much
FILE_FUEL = 300_000  # steps of the evaluator
STATEMENT_FUEL = 50_000
CALL_DEPTH = 12
VALUE_SIZE = 4096  # items of a list, or characters of a text
VISITED_PARTS = 10 * VALUE_SIZE  # of a nested value, in one operation
ALTERNATIVES = 16  # values that one name may have
CASES = 256  # of one test; beyond that, cases with the same marks are merged
