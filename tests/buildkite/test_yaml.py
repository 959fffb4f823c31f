import json
import math
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite.emit import to_json, to_yaml
from pipegen.findings import PipegenError
from pipegen.text.source import Source
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import Timestamp, as_text
from tests.support.paths import vectors
from tests.support.strategies import awkward_text

GO_TYPES = {
    "string": str,
    "bool": bool,
    "<nil>": type(None),
    "int": int,
    "uint64": int,
    "float64": float,
    "time.Time": Timestamp,
}


def read(text):
    [document] = read_documents(Source("test.yml", text))
    return document


def test_the_reader_agrees_with_the_agent(shared):
    for case in vectors("yaml_scalars")["cases"]:
        text, agent = f"v: {case['input']}\n", case["agent"]
        if "error" in agent:
            with pytest.raises(PipegenError):
                read(text)
            continue
        value = read(text)["v"]
        assert type(value) is GO_TYPES[agent["go_type"]], case
        if "json" in agent:
            assert value == json.loads(agent["json"]), case
        else:
            assert not math.isfinite(value), case
        assert as_text(value) == str(case["as_step_env"]["value"]), case


def test_the_emitter_leaves_unquoted_only_what_the_agent_takes_for_that_text(shared):
    for case in vectors("yaml_scalars")["cases"]:
        text = case["input"]
        emitted = to_yaml({"v": text})
        if emitted == f"v: {text}\n":
            assert json.loads(case["agent"]["json"]) == text, case
        assert read(emitted) == {"v": text}
        assert read(to_yaml({text: 1})) == {text: 1}


scalars = awkward_text | st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1)
data = st.recursive(
    scalars | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=400)
@given(data)
def test_any_data_is_read_back_exactly(value):
    document = {"steps": value}
    assert read(to_yaml(document)) == document
    assert yaml.safe_load(to_yaml(document)) == document
    assert read(to_json(document)) == document
    assert json.loads(to_json(document)) == document


def test_yaml_reads_well():
    shared_block = {"queue": "größe 🚀"}
    step = {"commands": ["if true; then\n  echo a\nfi\n"], "a": shared_block, "b": shared_block}
    assert to_yaml({"steps": [step]}) == (
        "steps:\n"
        "  - commands:\n"
        "      - |\n"
        "        if true; then\n"
        "          echo a\n"
        "        fi\n"
        "    a:\n"
        "      queue: größe 🚀\n"
        "    b:\n"
        "      queue: größe 🚀\n"
    )


def test_json_is_canonical_but_keeps_the_order_of_the_top_level_env():
    one = {"steps": [{"b": 1, "env": {"Y": "", "X": ""}}], "env": {"B": "1", "A": "$B"}}
    other = {"env": {"B": "1", "A": "$B"}, "steps": [{"env": {"X": "", "Y": ""}, "b": 1}]}
    assert to_json(one) == to_json(other)
    assert list(json.loads(to_json(one))["env"]) == ["B", "A"]


def test_merges_are_shallow_and_explicit_keys_win_then_earlier_sources():
    document = read(
        "a: &a {x: 1, m: {p: 1}}\nb: &b {x: 2, y: 2, z: 2}\n"
        "c: {z: 3, <<: *a, <<: *b, m: {q: 1}, w: 1, w: 2}\n"
    )
    assert document["c"] == {"x": 1, "y": 2, "z": 3, "m": {"q": 1}, "w": 2}


def test_an_alias_as_a_key_is_its_value():
    assert read('a: &p "cache#v1"\nb: {*p : 1}')["b"] == {"cache#v1": 1}


def test_keys_are_typed_before_they_become_text():
    assert list(read("010: a\n1.5: b\nTrue: c")) == ["8", "1.500000e+00", "true"]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_the_json_that_is_hashed_is_pythons_own(value):
    """Render hashes depend on every byte of it."""
    expected = json.dumps({"steps": value}, sort_keys=True, ensure_ascii=False, indent=2)
    hidden = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"
    expected = re.sub(hidden, lambda match: f"\\u{ord(match[0]):04x}", expected)
    assert to_json({"steps": value}) == expected + "\n"
