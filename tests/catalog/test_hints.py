"""A beginner's mistakes get the right hint."""

import pytest

JOBS = "platforms/jobs/more.yml"
OVERRIDE = '{% extends "amd.yml.j2" %}\n{% block extra %}\nBODY\n{% endblock %}\n'


def job(fields):
    return JOBS, f"jobs:\n  b:\n    commands: [x]\n    {fields}\n"


def override(body, name="templates/amd.yml.j2"):
    return name, OVERRIDE.replace("BODY", body)


def findings(project, file, text):
    project.append("platforms/pipegen.yml", "vars: {tier: a}\nrules: {no-timeout: 'off'}")
    project.jobs("jobs: {a: {commands: [make]}}")
    project.write(file, text)
    project.run("lock")
    return project.run("check").findings


@pytest.mark.parametrize(
    ("file", "text", "hint"),
    [
        # One syntax where another belongs.
        (*job("label: test {{ level }}"), "write ${{ level }}"),
        (*job("before: ['echo {{vars.tier}}']"), "write ${{vars.tier}}"),
        (*job("before: ['{% if gpus > 1 %}a{% endif %}']"), "A if CONDITION else B"),
        (*job("queue: q-${gpus}"), "write ${{ gpus }}"),
        (*job("gpus: {{ vars.tier }}"), "an expression is written ${{"),
        (*job("label: ${{ job.gpus }}"), "write gpus alone"),
        (*job("label: ${{ matrix.os }}"), "token is {{matrix.os}}"),
        (*job("label: ${{ env.HOME }}"), "as $HOME"),
        (*job("if: ${{ build.branch == 'main' }}"), "conditional without"),
        (*override("env: {L: ${{ level }}}"), "without the $"),
        (*override("priority: {{ gpus }}"), 'did you mean "job.gpus"'),
        # A file that is not read.
        (*override("priority: 1", "templates/amd.yml"), "ends in .yml.j2"),
        (*override("priority: 1", "templates/rocm.yml.j2"), "one of amd.yml.j2, cuda.yml.j2"),
        (*override("priority: 1", "templates/intel.yml.j2"), "nothing uses this file"),
        (*override("priority: 1", "platforms/templates/amd.yml.j2"), "beside platforms/"),
        ("templates/slurm.yml.j2", "{% macro step(job) %}{% endmacro %}", "templates/runners/"),
        ("platforms/jobs/more.json", '{"jobs": {"b": {"command": "x"}}}', "ends in .yml"),
        ("platforms/jobs/more", job("")[1], "ends in .yml"),
        ("jobs/more.yml", job("")[1], "below platforms/jobs/"),
        # No `extends`.
        ("templates/amd.yml.j2", "{% block extra %}\npriority: 1\n{% endblock %}", "{% extends"),
        ("templates/amd.yml.j2", "priority: 1", '{% extends "amd.yml.j2" %}'),
        ("templates/amd.yml.j2", "{% block extra %}{{ super() }}{% endblock %}", "{% extends"),
        ("templates/amd.yml.j2", '{% extends "generic" %}', '"generic.yml.j2"'),
        # Another system's word, and variants that hide others.
        (*job("runs-on: null"), 'did you mean "hardware"'),
        (*job("needs: a"), 'did you mean "depends_on"'),
        (*job("variants: [x]\n    platforms: {amd: {variants: [y]}}"), "on amd, the platform's"),
        # Pasted Buildkite YAML, and fields in the wrong place.
        (JOBS, "steps: [{command: make}]", "pipegen import"),
        (JOBS, "- command: make", "pipegen import"),
        (JOBS, "jobs: [{label: a, command: make}]", "pipegen import"),
        (JOBS, "env: {A: b}", "under `pipeline`"),
        (JOBS, "unit: {command: make}", "under `jobs`"),
        (JOBS, "hardware: {a: }", "it belongs in"),
        (*job("steps: []"), "give each job a `group`"),
        (*job("volumes: [/a:/a]"), "under `docker`"),
        (*job("docker: {image: a}"), "of the job itself"),
        (*job("kubernetes: {sidecars: []}"), "under `options`"),
        # A CPU job.
        (*job("gpus: 0"), "hardware: null"),
        (*job("hardware: cpu"), "hardware: null"),
    ],
)
def test_a_mistake_gets_its_hint(project, file, text, hint):
    found = findings(project, file, text)
    assert found and all(hint in finding for finding in found), found


@pytest.mark.parametrize(
    ("file", "text"),
    [
        job("""before: ["docker inspect -f '{{.Id}}' a", "gpus=2; echo ${gpus}"]"""),
        job("label: ${{ '${{' }} level }}"),
        job("hardware: null\n    queue: cpu"),
        override("env: {L: $${{ level }}}"),
        ("templates/nginx.yml.j2", "port: {{ port }}"),
        ("templates/page.html", '{% extends "base.html" %}{% block extra %}{% endblock %}'),
        ("platforms/jobs/README.md", job("")[1]),
    ],
)
def test_what_only_looks_like_one_is_left_alone(project, file, text):
    assert findings(project, file, text) == []
