"""A project's template gives what plain minijinja gives, or is refused with its line."""

import random
from pathlib import Path

import minijinja
import pytest

from pipegen.catalog.files import ProjectFiles
from pipegen.findings import PipegenError
from pipegen.render.templates import Templates
from pipegen.yaml.location import Location

CONTEXT = {"job": {"label": 'say "hi": <1> & go', "gpus": 2}, "vars": {"none": "", "pad": " p "}}
CAPTURES = """\
{% macro m(x="") %}{{ job.label }} (v{{ job.gpus }}){{ x }}{% endmacro %}
{% macro same(x) %}{{ x }}{% endmacro %}
{% set t %}{{ job.label }}!{% endset %}
{% set empty %}{{ vars.none }}{% endset %}
{% set blank %} {{ vars.none }} {% endset %}
{% set padded %}{{ vars.pad }}{% endset %}
{% set ns = namespace(text=empty) %}
"""
LINE = CAPTURES.count("\n") + 2
ATOMS = ["t", "empty", "blank", "padded", "ns.text", "m()", "job.label", "vars.none", "''", "'<&>'"]
FORMS = [
    "(A)",
    "A | trim",
    "A | upper",
    "A | title",
    "A | string",
    "A | safe",
    "A | e",
    "A | indent(2)",
    "A | replace('p', B)",
    "A | replace(' ', '')",
    "A | default(B, true)",
    "A | d(B, true)",
    "missing | default(A)",
    "(A | length | string)",
    "(A or B)",
    "A or B",
    "(A and B)",
    "(A if B else C)",
    "(A if not B else C)",
    "(A if B == C else 'ne')",
    "(A if B < C else 'ge')",
    "(A if B in C else 'out')",
    "(A ~ B)",
    "A ~ B",
    "(A + B)",
    "((A) * 2)",
    "(A)[1:]",
    "(A)[:-2]",
    "(A).strip()",
    "[A, B][1]",
    "{'k': A}.k",
    "[A, B] | join(' && ')",
    "[A, B] | join(' ')",
    "[A, B] | join",
    "[A, B] | select | join('+')",
    "[A, B] | first",
    "same(A)",
    "m(A)",
]
STATEMENTS = [
    "{{ A }}",
    "{{ A }}",
    "{% set v = A %}{{ v or B }}",
    "{% set v %}{{ A }}{% endset %}{{ v | length }}{{ v }}",
    "{% if A %}{{ B }}{% endif %}",
    "{% for v in [A, B] %}{{ v or '-' }}{% endfor %}",
    "{% filter trim %}{{ A }}{% endfilter %}",
]


def generated(rng, form, depth):
    def inner():
        return (
            generated(rng, rng.choice(FORMS), depth - 1)
            if rng.random() < depth / 2
            else rng.choice(ATOMS)
        )

    return "".join(inner() if character in "ABC" else character for character in form)


def both(statement):
    """pipegen's text or finding, and plain minijinja's text or None."""
    text = f"{CAPTURES}value: |-\n  .{statement}.\n"
    files = ProjectFiles(Path(), {"templates/x.yml.j2": text.encode()})
    plain = minijinja.Environment(trim_blocks=True, lstrip_blocks=True, undefined_behavior="strict")
    try:
        expected = plain.render_str(f"{CAPTURES}.{statement}.", **CONTEXT)
    except minijinja.TemplateError:
        expected = None
    try:
        subject = Location(files.source("templates/x.yml.j2"))
        return Templates(files).render("x", subject, CONTEXT).data["value"], expected
    except PipegenError as error:
        return error.findings[0], expected


@pytest.mark.parametrize("seed", range(3))
def test_generated_expressions(seed):
    rng, refused = random.Random(seed), []
    for _ in range(250):
        statement = generated(rng, rng.choice(STATEMENTS), rng.choice([1, 2, 3]))
        actual, expected = both(statement)
        if isinstance(actual, str):
            assert actual == expected, statement
        else:
            assert actual.line in (1, 2, LINE), statement  # or in a macro that it calls
            refused += [statement] if expected is not None else []
    assert len(refused) <= 4, refused


@pytest.mark.parametrize(
    "expression",
    [
        "(blank | trim) or 'd'",
        "((empty)) and 'd'",
        "(empty | upper) | default('d', true)",
        "empty | string or 'd'",
        "[empty, empty] | join or 'd'",
    ],
)
def test_captured_text_that_is_empty_is_false(expression):
    actual, expected = both("{{ " + expression + " }}")
    assert actual == expected
