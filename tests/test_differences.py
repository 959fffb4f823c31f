"""The one field comparison agrees with the lock's hashes."""

import itertools

from pipegen.lock.differences import ABSENT, changed_fields, differences
from pipegen.lock.snapshot import TOP_LEVEL, Part, PartName

VALUES = [1, 1.0, True, "1", None, [], {}, [1], (1,), [True], {"a": 1}, {"a": True}, {"a": {}}]
FIELDS = [
    {},
    *({"plugins": [{"docker": {"tty": value}}]} for value in VALUES),
    *({"retry": value} for value in VALUES),
    {"env": {"A": "1", "B": "$A"}},
    {"env": {"B": "$A", "A": "1"}},
]


def test_fields_differ_exactly_when_the_locked_text_does():
    for name in (TOP_LEVEL, PartName("job", "unit")):
        for old, new in itertools.product(FIELDS, repeat=2):
            hash_moves = Part(name, old).canonical != Part(name, new).canonical
            assert bool(changed_fields(old, new, top_level=name == TOP_LEVEL)) == hash_moves


def test_a_difference_has_its_path_and_both_values():
    old, new = {"a": {"b": [1, 2]}, "c": None}, {"a": {"b": [1, 3]}}
    assert list(differences(old, new)) == [(("a", "b"), [1, 2], [1, 3]), (("c",), None, ABSENT)]
    assert next(differences(old, new, by_index=True)) == (("a", "b", 1), 2, 3)
