import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.catalog.expressions import ExpressionError, Scope, literal
from tests.support.strategies import awkward_text

VARS = {"suite": "fast", "list": ["a", "b"], "map": {"k": 1}, "twice": "${{ gpus * 2 }}"}


def evaluate(text):
    return Scope({"platform": "amd", "gpus": 2, "hardware": None}, VARS).evaluate(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${{ gpus }}", 2),
        ("${{gpus}}x", "2x"),
        ("${{ gpus > 1 }}", True),
        ("is ${{ gpus > 1 }}", "is true"),
        ("${{ vars.twice }}", 4),
        ("${{ vars.list | join(' ') }}", "a b"),
        ("${{ {'a': {'b': 1}} }}", {"a": {"b": 1}}),
        ("${{ '}}' }}", "}}"),
        ("${{ vars.absent | default('d') }}", "d"),
        ("${{ 'absent' in vars }}", False),
        ("${{ vars.suite if platform == 'amd' else vars.absent }}", "fast"),
        ("${{ range(gpus) | join(',') }}", "0,1"),
        ("${{ platform.upper() }}", "AMD"),
        ("$HOME ${HOME} {{ gpus }}", "$HOME ${HOME} {{ gpus }}"),
        (["x", "${{ vars.list }}"], ["x", "a", "b"]),
        ({"N_${{ gpus }}": "${{ vars.map }}"}, {"N_2": {"k": 1}}),
    ],
)
def test_values(text, value):
    assert evaluate(text) == value


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("gpu", 'unknown name "gpu"; did you mean "gpus"'),
        ("[typo]", 'unknown name "typo"'),
        ("typo | tojson", 'unknown name "typo"'),
        ("vars.sute", 'did you mean "suite"'),
        ("vars['sute']", 'did you mean "suite"'),
        ("[vars.sute]", 'vars has no "sute"'),
        ("vars.sute | tojson", 'vars has no "sute"'),
        ("[vars.map.x]", 'vars.map has no "x"'),
        ("vars.list[9]", "has no value"),
        ("[vars.list[9]]", "has no value"),
        ("[platform.name]", 'with no "name"'),
        ("level", '"level" has no value here'),
        ("1 if false", "has no value"),
        ("gpus | nofilter", "nofilter"),
        ("gpus +", "bad expression"),
        ("", "bad expression"),
        ("vars.keys", "is not text"),
        ("vars.__class__", "has no value"),
        ("debug()", 'unknown name "debug"'),
        ("'a' * 100000000", "limit"),
        pytest.param("1" + "+1" * 100_000, "limit", id="a long chain"),
        ("[1] * 100000000", "limit"),
        ("[[1] * 50000] * 50000", "limit"),
    ],
)
def test_errors(code, message):
    with pytest.raises(ExpressionError, match=message):
        evaluate("${{ " + code + " }}")


@pytest.mark.parametrize("text", ["x ${{ hardware }}", "x ${{ vars.list }}", "${{ gpus"])
def test_what_cannot_stand_inside_text(text):
    with pytest.raises(ExpressionError):
        evaluate(text)


def test_vars_that_define_each_other():
    with pytest.raises(ExpressionError, match="a -> b -> a"):
        Scope({}, {"a": "${{ vars.b }}", "b": "${{ vars.a }}"}).evaluate("${{ vars.a }}")


def test_an_expression_cannot_change_the_vars():
    for code in ("vars.list.append(1)", "vars.map.clear()", "vars.pop('suite')"):
        try:
            evaluate("${{ " + code + " }}")
        except ExpressionError:
            continue
    assert (VARS["list"], VARS["map"], VARS["suite"]) == (["a", "b"], {"k": 1}, "fast")


@given(st.lists(awkward_text | st.just("${{"), max_size=4).map("".join))
def test_any_text_has_a_literal_spelling(text):
    assert evaluate(literal(text)) == text


TOKENS = [*"()[]{}|,.:~+*-'\" ", "vars", "gpus", "list", "map", "1", "if", "else", "not", "join"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_any_expression_gives_plain_data_or_an_error(code):
    try:
        value = evaluate("${{ " + code + " }}")
    except ExpressionError as error:
        assert str(error)
    else:
        assert json.loads(json.dumps(value)) == value


def test_in_a_catalogue_an_expression_keeps_its_type_but_env_is_text(project):
    project.jobs("""
        jobs:
          a:
            gpus: ${{ 4 if level == "merge" else 2 }}
            timeout_in_minutes: ${{ 10 * gpus }}
            soft_fail: ${{ platform == "amd" }}
            env: {N: "${{ gpus }}", AMD: "${{ platform == 'amd' }}"}
            commands: echo ${{ job }} ${{ hardware }} ${{ '$HOME' }}
    """)
    step = project.steps("amd", "merge")["amd-merge-a"]
    assert (step["timeout_in_minutes"], step["soft_fail"]) == (40, True)
    assert step["env"] == {"N": "4", "AMD": "true"}
    assert step["commands"] == ["echo a mi300 $$HOME"]


def test_a_map_from_an_expression_merges_like_any_other(project):
    project.jobs("""
        defaults: {env: {A: low, B: low}}
        jobs:
          a: {commands: make, vars: {env: {B: high}}, env: "${{ vars.env }}"}
    """)
    assert project.steps()["amd-ready-a"]["env"] == {"A": "low", "B": "high"}


def test_a_name_can_be_sliced(project):
    project.jobs("""
        jobs:
          a: {vars: {v: abc}, commands: ["echo ${{ level[:1] }} ${{ vars.v[1:] }}"]}
    """)
    assert project.steps()["amd-ready-a"]["commands"] == ["echo r bc"]
