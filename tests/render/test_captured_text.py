"""Captured output behaves as plain text when a template reads it, and as YAML when it is placed."""

import shutil

import minijinja
import pytest

from pipegen.catalog.bundled import BUNDLED

LABEL = 'say "hi": <1> & go'
JOB = {"label": LABEL, "gpus": 1}
CAPTURES = """\
{% macro m(x="") %}{{ job.label }} on {{ platform }} (v{{ job.gpus }}){{ x }}{% endmacro %}
{% macro first_word(x) %}{{ x.split()[0] }}{% endmacro %}
{% macro called() %}{{ caller().split()[1] }}{% endmacro %}
{% set t %}{{ job.label }} on {{ platform }} (v1){% endset %}
{% set padded %}{{ "  a " }}{{ " b  " }}{% endset %}
{% set empty %}{{ "" }}{% endset %}
{% set parts = [t, m()] %}
{% set ns = namespace(text=t) %}
"""


@pytest.fixture
def project(project):
    fields = "commands: [one 'x', two], env: {A: '1'}, timeout_in_minutes: 5"
    project.jobs(f"jobs: {{a: {{label: '{LABEL}', {fields}}}}}")
    return project


def override(project, block, body):
    template = f'{{% extends "amd.yml.j2" %}}\n{{% block {block} %}}\n{body}\n{{% endblock %}}\n'
    project.write("templates/amd.yml.j2", template)
    return project


READS = [
    *(
        "{{ " + expression.replace("TEXT", text) + " }}"
        for text in ("t", "m()", "ns.text", "parts[1]", "(t ~ '!')")
        for expression in (
            'TEXT | replace("1", "2")',
            'TEXT | replace("go on", "a: <b>")',
            "TEXT | upper",
            "TEXT | capitalize",
            "TEXT | title",
            "TEXT | reverse",
            "TEXT | length",
            "TEXT[:6]",
            "TEXT[-2]",
            "TEXT.upper()[::2]",
            "TEXT.split(':') | last",
            "'hi' in TEXT",
            "TEXT is startingwith('say')",
            "'x' if TEXT == job.label ~ ' on amd (v1)' else 'y'",
            "{job.label ~ ' on amd (v1)': 'found'}[TEXT] | default('missing')",
            "{job.label ~ ' on amd (v1)': 'found'}.get(TEXT, 'missing')",
            "first_word(TEXT)",
            "[TEXT, TEXT] | join(' && ')",
            "[TEXT] | map('length') | sum",
        )
    ),
    "{{ t[:2] * 2 ~ 2 * 'b' }}",
    "{{ 7 - -3 * 2 ** 3 // 5 * -2 % 7 + 1e-1 * 15 }}",
    "{{ 1 if job.gpus * 2 in [2] * 3 and not 0 * 1 and 2 * 3 is not string else 0 }}",
    "{{ range(*[1, 3]) | list | length * job.gpus | abs }}",
    "{{ padded | trim }}",
    "{{ empty or 'none' }}",
    "{{ empty | trim or 'none' }}",
    "{{ empty | upper | default('none', true) }}",
    "{% for p in parts %}{{ loop.previtem | default('') | length }}{% endfor %}",
    "{% for p in parts %}{{ 'new' if loop.changed(p) else 'same' }}{% endfor %}",
    "{{ empty | default('none', true) }}",
    "{{ job.label.replace('go', t)[-9:] }}",
    "{{ ('<' ~ job.gpus | tojson) | length }}",
    "{% if empty %}yes{% elif t.endswith('(v1)') %}no{% endif %}",
    "{% for part in parts if 'amd' in part %}{{ part[:3] }}{% endfor %}",
    "{% for character in t %}{{ character }}.{% endfor %}",
    "{% filter upper %}{{ job.label }}{% endfilter %}",
    "{% filter title | reverse %}{{ job.label }}{% endfilter %}",
    "{% set n | length %}{{ job.label }}{% endset %}{{ n }}",
    "{% with short = t[:3] %}{{ short }}{% endwith %}",
    "{% call called() %}{{ job.label }}{% endcall %}",
    "{{- t[:3] -}} {% raw %}{{ t[:3] }}{% endraw %}{# {{ t[ #}{{ '}} t[0]' }}",
]


def test_reading_captured_text_gives_what_minijinja_gives_without_slots(project):
    lines = [f"  V{index}: |-\n    .{read}." for index, read in enumerate(READS)]
    env = override(project, "extra", CAPTURES + "env:\n" + "\n".join(lines)).steps()["amd-ready-a"][
        "env"
    ]
    plain = minijinja.Environment(trim_blocks=True, lstrip_blocks=True)
    for index, read in enumerate(READS):
        expected = plain.render_str(f"{CAPTURES}.{read}.", job=JOB, platform="amd")
        assert env[f"V{index}"].lower() == expected.lower(), read  # YAML spells True in lower case


def test_blocks_are_real_text_too(project):
    test = "'timeout_in_minutes: 5' in super() and 'hi' in self.label()"
    body = f"{{{{ super() }}}}\npriority: {{{{ 3 if {test} else 0 }}}}"
    assert override(project, "fields", body).steps()["amd-ready-a"]["priority"] == 3


@pytest.mark.parametrize(
    "body",
    [
        "{{ super() | trim }}",
        "{{ super() | replace('parallelism', 'priority') }}",
        "{% set old = super() %}{{ old }}",
        "{% set old %}{{ super() }}{% endset %}{{ old | indent(0) | safe }}",
        "{% set old %}{{ super() }}{% endset %}{{ old or 'nothing' }}",
        "{% set more %}priority: {{ job.gpus }}{% endset %}{{ super() ~ more }}",
        "{% set more %}priority: {{ job.gpus }}{% endset %}{{ [super(), more] | join('\\n') }}",
        "{% for part in [super()] %}{{ part }}{% endfor %}",
        "{{ super() if job.gpus > 0 else '' }}",
        "{% set by = {'shell': super()} %}{{ by[job.runner] }}",
        "{% macro same(x) %}{{ x }}{% endmacro %}{{ same(super()) }}",
        "{% macro n() %} {{ job.gpus }} {% endmacro %}{{ super() }}\npriority: {{ n() | trim }}",
    ],
)
def test_placed_output_stays_yaml_as_if_the_template_were_not_rewritten(project, body, monkeypatch):
    rewritten = override(project, "fields", body).render()
    monkeypatch.setattr("pipegen.render.captures.with_real_text", lambda text: text)
    assert rewritten == project.render()
    assert rewritten["steps"][0]["env"] == {"A": "1"}


def test_a_filter_on_yaml_reaches_the_values_and_keeps_the_structure(project):
    project.jobs("jobs: {a: {command: make, runner: docker, image: app}}")
    body = "{{ super() | replace('/bin/bash', 'a: <b>') }}"
    [plugin] = override(project, "run", body).steps()["amd-ready-a"]["plugins"]
    assert plugin["docker#v5.13.0"]["shell"] == ["a: <b>", "-e", "-c"]


def test_copies_of_the_bundled_templates_render_the_same(folder):
    for name in ("platforms", "templates"):
        shutil.copytree(BUNDLED / name, folder.path / name)
    for name in (["cuda", "--level=nightly"], ["npu", "--level=nightly"], ["release"]):
        own = folder.run("render", *name).ok()
        assert own.stdout == folder.run("--example", "render", *name).ok().stdout


def test_a_piece_of_a_slot_never_reaches_the_output(project):
    project.write("templates/part.j2", "{{ job.label }}")
    body = "{% import 'part.j2' as part %}env: {B: {{ (part ~ '')[1:] }}}"
    [finding] = override(project, "extra", body).refused()
    assert finding.startswith("templates/amd.yml.j2:3:")
    assert "cuts captured output" in finding


def test_messages_of_a_template_hold_real_text(project):
    body = "{% set t %}{{ job.label }}{% endset %}{{ warn(t) }}{{ warn('at ' ~ t) }}"
    findings = override(project, "extra", body).run("render", "amd", "--level=ready").ok().findings
    assert [LABEL in finding for finding in findings] == [True, True]
