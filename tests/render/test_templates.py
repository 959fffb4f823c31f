import pytest

from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import ProjectFiles

EXTENDS = '{% extends "amd.yml.j2" %}\n'


@pytest.fixture
def project(project):
    project.jobs("""
        jobs:
          a:
            label: 'say "hi": $5'
            commands: [one 'x', two]
            timeout_in_minutes: 5
            artifact_paths: [a/*, b/*]
            env: {A: b}
            vars: {suite: fast}
    """)
    return project


def block(name, body):
    return f"{EXTENDS}{{% block {name} %}}\n{body}\n{{% endblock %}}\n"


def rendered(project, template):
    project.write("templates/amd.yml.j2", template)
    return project.steps()["amd-ready-a"]


def refusal(project, template):
    project.write("templates/amd.yml.j2", template)
    return project.refused()


def test_an_override_extends_the_bundled_template_of_its_own_name(project):
    step = rendered(project, block("extra", "priority: 100\nenv: {SUITE: {{ vars.suite }}}"))
    assert (step["priority"], step["env"]) == (100, {"A": "b", "SUITE": "fast"})
    assert "priority" not in project.steps("cuda")["cuda-ready-a"]


def test_values_stay_text_wherever_they_are_printed(project):
    body = (
        'label: "{{ job.hardware }}: {{ job.label }}"\n'
        "env:\n"
        "  BLOCK: |-\n"
        "    cd /app\n"
        "    {{ job.script }}\n"
        "  JSON: {{ job.label | tojson }}\n"
        "{% set captured %}echo {{ job.commands[0] }}{% endset %}\n"
        "  CAPTURED: {{ captured | shell_quote }}\n"
    )
    step = rendered(project, block("label", body))
    assert step["label"] == 'mi300: say "hi": $$5'
    assert step["env"]["BLOCK"] == "cd /app\none 'x'\ntwo"
    assert step["env"]["JSON"] == 'say "hi": $$5'
    assert step["env"]["CAPTURED"] == """'echo one '"'"'x'"'"''"""


def test_a_template_sees_the_queue_and_all_vars(project):
    body = "env: {Q: {{ job.queue }}, V: {{ vars | string }}, J: '{{ vars | tojson }}'}"
    env = rendered(project, block("extra", body))["env"]
    assert env == {"A": "b", "Q": "mi300-1", "V": "{'suite': 'fast'}", "J": '{"suite": "fast"}'}


@pytest.mark.parametrize("value", ["job.env.keys", "pipeline.items"])
@pytest.mark.parametrize("use", ["%s | string", "(%s ~ '') | upper", "(%s | string)[-9:]"])
def test_no_output_holds_an_address(project, value, use):
    [finding] = refusal(project, block("extra", "env: {B: {{ " + use % value + " }}}"))
    assert finding.startswith("templates/amd.yml.j2:3:")


def test_an_error_names_the_job_and_the_value(project):
    project.append("platforms/amd.yml", "setup: {bake: {queue: cpu, commands: [make]}}")
    [finding] = refusal(project, block("label", 'label: "{{ job.label }} on {{ job.hardware }}"'))
    assert 'rendering "bake": a value that is none' in finding
    assert "that value is job.hardware" in finding


def test_an_edit_to_a_bundled_template_is_obeyed(project, monkeypatch):
    files = ProjectFiles.read(BUNDLED, folders=("templates",))
    name = "templates/generic.yml.j2"
    edited = files.contents[name].replace(b"{{ job.label }}", b"CI {{ job.label }}")
    files = ProjectFiles(files.root, {**files.contents, name: edited})
    monkeypatch.setattr("pipegen.render.templates._bundled", lambda: files)
    assert project.steps()["amd-ready-a"]["label"].startswith("CI say")


def test_a_runner_is_one_file(project):
    project.append("platforms/jobs/jobs.yml", "defaults: {runner: slurm}")
    project.write(
        "templates/runners/slurm.yml.j2",
        """
        {% macro step(job, accelerator, pipeline) %}
        command: srun --gpus={{ job.gpus }} bash -ec {{ job.script | shell_quote }}
        {% endmacro %}
        """,
    )
    assert project.steps()["amd-ready-a"]["command"].startswith("srun --gpus=1 bash -ec 'one ")


def test_a_platform_can_borrow_a_template(project):
    project.write(
        "platforms/rocm.yml",
        "template: amd\ndefaults: {hardware: m}\n"
        "hardware: {m: {queue: q, runner: docker, image: i}}",
    )
    assert "/dev/kfd" in str(project.steps("rocm"))


@pytest.mark.parametrize(
    ("template", "field"),
    [
        (block("extra", "timeout_in_minutes:"), "timeout_in_minutes"),
        (block("extra", "timeout_in_minutes: 50"), "timeout_in_minutes"),
        (block("extra", "artifact_paths: a/*"), "artifact_paths"),
        (block("extra", "env: {A: other}"), "env"),
        (block("extra", "agents: {queue: other}"), "agents"),
        (block("extra", "key: other"), "key"),
        (block("label", "label: other"), "label"),
        (block("run", "commands: {{ job.commands[:1] }}"), "commands"),
        (block("run", "commands: {{ job.commands | reverse | list }}"), "commands"),
        (block("label", "{% set _ = job.env.clear() %}{{ super() }}"), "env"),
    ],
)
def test_a_template_that_loses_a_field_fails_the_render(project, template, field):
    [finding] = refusal(project, template)
    assert finding.startswith(("templates/amd.yml.j2:2:", "templates/amd.yml.j2:3:"))
    assert f'loses or changes {field} of "a" [lost-field]' in finding


def test_a_lost_field_is_shown_with_both_values_but_no_secret(project):
    project.jobs("jobs: {a: {command: x, timeout_in_minutes: 5, env: {A: b, HF_TOKEN: hunter22}}}")
    body = "priority: 1\nenv: {HF_TOKEN: other}\ntimeout_in_minutes: 50"
    env, timeout = refusal(project, block("extra", body))
    assert env.startswith('templates/amd.yml.j2:4:1: error: expected env.HF_TOKEN to be "***"')
    assert timeout.startswith(
        "templates/amd.yml.j2:5:1: error: expected timeout_in_minutes to be 5, but got 50"
    )


@pytest.mark.parametrize(
    ("plugins", "is_kept"),
    [
        ("[]", False),
        ("[docker#v5.13.0: {image: other, volumes: [./app:/app]}]", False),
        ("[app#v1: ~]", False),
        ("[docker#v5.13.0: {image: 'mirror/{{ job.image }}'}]", True),
        ("[run#v1: {line: 'podman run {{ job.image }} make'}]", True),
    ],
)
def test_a_lost_image_is_noticed(project, plugins, is_kept):
    project.jobs("jobs: {a: {command: make, runner: docker, image: app}}")
    template = block("run", f"commands: {{{{ job.commands }}}}\nplugins: {plugins}")
    if is_kept:
        assert rendered(project, template)["commands"] == ["make"]
    else:
        [finding] = refusal(project, template)
        assert 'expected image to be "app", but got nothing' in finding


def test_output_that_is_not_yaml_is_shown(project):
    [finding] = refusal(project, block("extra", "a: 1\n  b: {% if 1 %}{{ job.key }}{% endif %}"))
    assert finding.startswith("templates/amd.yml.j2:4:3")
    assert 'in the line "b: amd-ready-a"' in finding


def test_an_error_of_a_python_method_names_its_line(project):
    [finding] = refusal(project, block("extra", "priority: 1\nskip: {{ job.env.pop('x') }}"))
    assert finding.startswith("templates/amd.yml.j2:4:")


@pytest.mark.parametrize(
    ("body", "place", "message"),
    [
        ("priority: {{ vars.sute }}", "3:14", 'did you mean "suite"?'),
        ("priority: {{ typo }}", "3:14", "`typo` is undefined"),
        ("{% if %}", "3:7", "unexpected end of block"),
        ("a: 1\n  b: {{ job.key }}", "4:3", "not valid YAML"),
        ("priorty: 1", "3:1", 'did you mean "priority"?'),
        ("priority: high", "3:1", "expected a whole number"),
        ("env: {B: {{ typo | tojson }}}", "3:", "undefined"),
        ("plugins: {{ [typo] }}", "3:", "undefined"),
        ("env: {B: x{{ job.env }}}", "3:1", "a list or a map is printed inside"),
        ("env: {B: {{ job.env.keys }}}", "3:", "not text"),
        ("depends_on: [nowhere]", "3:1", "[unknown-dependency]"),
        ("steps: []", "3:1", 'one step, not {"label": '),
        ("{% include '../platforms/amd.yml' %}", "3:4", "non-existing template"),
        ("{% include '/etc/passwd' %}", "3:4", "non-existing template"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "3:",
            "fuel",
        ),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "3:", "recursion"),
        ("plugins: {{ ([1] * 100000000) | list }}", "3:", "limit"),
        ("plugins: {{ [0] * 100000000 }}", "3:", "limit of 8 MiB"),
        ("plugins: {{ 10**4 * [[0] * 10**4] }}", "3:", "limit of 8 MiB"),
        ("label: {{ ('ab' * 9999 * 9999) | length }}", "3:", "limit of 8 MiB"),
        ("priority: 1\nskip: {{ job.label * job.env }}", "4:", "only be multiplied"),
    ],
)
def test_errors_point_into_the_template(project, body, place, message):
    [finding] = refusal(project, block("extra", body))
    assert finding.startswith(f"templates/amd.yml.j2:{place}")
    assert message in finding


@pytest.mark.parametrize("text", ["", "- a\n- b", "{% if false %}key: x{% endif %}"])
def test_a_template_cannot_drop_or_repeat_its_job(project, text):
    assert "the fields of one step" in refusal(project, text)[0]


def test_an_error_in_an_included_file_names_that_file(project):
    project.write("templates/inner.j2", "priority: 1\nskip: {{ typo }}\n")
    [finding] = refusal(project, block("extra", "{% include 'inner.j2' %}"))
    assert finding.startswith("templates/inner.j2:2:")


def test_a_link_cannot_lead_out_of_the_templates_folder(project):
    project.write("templates/.keep", "")
    (project.path / "templates/amd.yml.j2").symlink_to(project.write("secret", "key: x"))
    assert "outside the templates folder" in project.refused()[0]


def test_an_override_that_nothing_uses_is_reported(project):
    project.write("templates/amd.j2", block("extra", "priority: 1"))
    assert "amd.yml.j2" in project.run("render", "amd", "--level=ready").findings[0]


def test_white_space_and_comments_do_not_move_the_output(project):
    before = project.run("render", "amd", "--level=ready").ok().stdout
    project.write("templates/amd.yml.j2", block("extra", "\n\n# a note\n{# another #}\n"))
    assert project.run("render", "amd", "--level=ready").ok().stdout == before


@pytest.mark.parametrize(
    ("template", "warning"),
    [
        (block("exta", "priority: 1"), '2:1: warning: no extended template has the block "exta"'),
        (f"{EXTENDS}priority: 1\n", "2:1: warning: a template that extends another prints only"),
    ],
)
def test_parts_of_an_override_that_are_never_rendered_get_a_warning(project, template, warning):
    project.write("templates/amd.yml.j2", template)
    [finding] = project.run("render", "amd", "--level", "ready").ok().findings
    assert warning in finding


def test_comments_macros_and_new_inner_blocks_get_no_warning(project):
    head = "{# a #}\n{% set p %}1{% endset %}\n{% macro m() %}priority: 1{% endmacro %}\n"
    body = block("extra", "{% block own %}{{ m() }}{% endblock %}")
    project.write("templates/amd.yml.j2", body + head)
    assert project.run("render", "amd", "--level", "ready").ok().findings == []


def test_an_added_dependency_may_not_take_a_job_past_a_block_step(project):
    project.jobs("jobs: {gate: {block: Go}, a: {command: x}}")
    [finding] = refusal(project, block("extra", "depends_on: []"))
    assert 'the place behind a wait or block step of "a"' in finding
    assert rendered(project, block("extra", "depends_on: [amd-ready-gate]"))["commands"] == ["x"]


def test_the_generic_template_can_extend_its_own_name(project):
    extra = "{% block extra %}\npriority: 7\n{% endblock %}"
    project.write("templates/generic.yml.j2", "{% extends 'generic.yml.j2' %}\n" + extra)
    project.jobs("jobs: {a: {commands: x}}")
    assert project.steps()["amd-ready-a"]["priority"] == 7
