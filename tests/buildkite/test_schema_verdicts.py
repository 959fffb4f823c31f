"""The compiled validator may only ever say what jsonschema would."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from pipegen.buildkite.schema import official_schema

SCHEMA = official_schema()
DEFINITIONS = SCHEMA.rooted_at("pipeline")["definitions"]
KINDS = [
    "commandStep",
    "waitStep",
    "blockStep",
    "inputStep",
    "triggerStep",
    "groupStep",
    "pipeline",
]
NAMES = sorted({name for shape in DEFINITIONS.values() for name in shape.get("properties", ())})
SCALARS = [
    None,
    True,
    False,
    0,
    1,
    -1,
    11,
    1.0,
    1.5,
    2**63 - 1,
    "",
    "*",
    "true",
    "a b",
    "10g",
    "x" * 71,
]

values = st.recursive(
    st.sampled_from(SCALARS),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2)
    ),
    max_leaves=4,
)


def verdicts(kind, fields):
    required = dict.fromkeys(DEFINITIONS[kind].get("required", ()), "x")
    step = required | ({"steps": []} if "steps" in required else {}) | fields
    return SCHEMA.passes_quickly(kind, step), Draft7Validator(SCHEMA.rooted_at(kind)).is_valid(step)


def test_every_field_with_every_scalar():
    seen = {
        verdicts(kind, {name: value})
        for kind in KINDS
        for name in [*DEFINITIONS[kind]["properties"], "unknown"]
        for scalar in SCALARS
        for value in (scalar, [scalar])
    }
    assert seen == {(True, True), (False, False)}


@settings(max_examples=300)
@given(st.data(), st.sampled_from(KINDS), values)
def test_nested_values(data, kind, value):
    name = data.draw(st.sampled_from(sorted(DEFINITIONS[kind]["properties"])))
    compiled, of_record = verdicts(kind, {name: value})
    assert compiled == of_record
