import itertools

import pytest
from hypothesis import given, settings

from pipegen.buildkite.interpolation import (
    InterpolationError,
    escape,
    interpolate,
    preview,
    variables,
)
from tests.support.paths import vectors
from tests.support.strategies import awkward_text

ENV = {"A": "alpha"}


def test_agrees_with_the_agent(shared):
    recorded = vectors("interpolation")
    for case in recorded["cases"]:
        if "error" in case:
            with pytest.raises(InterpolationError):
                interpolate(case["input"], recorded["env"].get)
        else:
            assert interpolate(case["input"], recorded["env"].get) == case["output"], case
        assert interpolate(escape(case["input"]), recorded["env"].get) == case["input"]


def test_escaping_is_exact_for_every_short_string_of_special_characters():
    for length in range(6):
        for tokens in itertools.product(["$", "\\", "A", "{", "}", ":-"], repeat=length):
            text = "".join(tokens)
            assert interpolate(escape(text), ENV.get) == text
            assert variables(escape(text)) == []


@settings(max_examples=300)
@given(awkward_text)
def test_any_text_either_expands_or_is_refused_with_the_part_to_blame(text):
    try:
        expanded = interpolate(text, ENV.get)
    except InterpolationError as error:
        assert error.fragment in text
    else:
        assert "$" in text or expanded == text


def test_deep_nesting_is_refused_rather_than_overflowing_the_stack():
    with pytest.raises(InterpolationError):
        interpolate("${B:-" * 5000 + "}" * 5000, ENV.get)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("${CHIP:-a}_unit", "a_unit"), ("${CHIP?}_unit", "CHIP_unit"), ("$$X", "$X"), ("${", "${")],
)
def test_preview(text, expected):
    assert preview(text) == expected
