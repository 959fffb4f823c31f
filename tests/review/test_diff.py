import os
import pty
import re
import subprocess
import sys
from textwrap import dedent, indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipegen.buildkite.emit import to_json
from pipegen.lock.snapshot import displaced
from pipegen.review.diff.fields import field_changes

JOBS = "platforms/jobs/jobs.yml"


@pytest.fixture
def project(project):
    """One pipeline, amd/ready."""
    (project.path / "platforms/cuda.yml").unlink()
    project.write("platforms/pipegen.yml", "version: 1\nlevels: [ready]\n")
    return project


def between(project, before, after, *options):
    project.jobs(f"jobs:\n{before}")
    project.commit()
    project.jobs(f"jobs:\n{after}")
    return project.run("diff", *options).ok()


def summary(result):
    return [
        " ".join([change["kind"], *(step["name"] for step in change["steps"])])
        for change in result.json["changes"]
    ]


def many(count, template="  job{0}: {{commands: [pytest tests/{0}]}}\n"):
    return "".join(template.format(number) for number in range(count))


def test_a_new_job_shows_its_own_container_but_no_secret(project):
    job = """
      b:
        runner: kubernetes
        image: app:1
        kubernetes: {env: {HF_TOKEN: sesame-1234}, options: {sidecars: [{image: "redis:7"}]}}
        commands: [x]
    """
    shown = between(project, many(1), many(1) + indent(dedent(job), "  ")).stdout
    assert "+ image: app:1" in shown and "redis:7" in shown
    assert "sesame" not in shown and "podSpec" not in shown


def test_fields_commands_and_totals(project):
    before = "  a: {timeout_in_minutes: 10, env: {X: 1}, commands: [one, two, three]}"
    after = "  a: {timeout_in_minutes: 10, parallelism: 3, gpus: 2, commands: [one, '2', three]}"
    assert between(project, before, after).stdout.partition("\n\n")[2] == (
        "changed a in amd/ready\n"
        "    agents.queue: mi300-1 -> mi300-2\n"
        "  - env.X: 1\n"
        "    commands:\n"
        "      one\n"
        "  -   two\n"
        "  +   2\n"
        "      three\n"
        "  + parallelism: 3\n"
        "\n"
        "Pipeline   Jobs         GPU-minutes\n"
        "amd/ready  1 -> 3 (+2)  10 -> 60 (+50)\n"
    )


@pytest.mark.parametrize(
    "block",
    [
        "{% block extra %}\npriority: 5\nenv: {NAME: {{ job.name }}}\n{% endblock %}",
        '{% block label %}\nlabel: {{ "[" ~ job.label ~ "] on AMD" }}\n{% endblock %}',
        '{% block extra %}\ncommands: [{{ "echo " ~ job.label ~ job.key }}]\n{% endblock %}',
    ],
)
def test_a_template_edit_that_moves_60_jobs_is_one_short_entry(project, block):
    project.jobs("jobs:\n" + many(60, "  job{0}: {{label: Test {0}, commands: [./{0}.sh]}}\n"))
    base = project.commit()
    project.write("templates/generic.yml.j2", f'{{% extends "pipegen/generic.yml.j2" %}}\n{block}')
    head = project.commit()
    text = project.run("diff", base, head).ok().stdout
    assert re.findall("^changed.*", text, re.M) == ["changed 60 jobs in amd/ready"]
    assert text.count("\n") < 16


def test_a_hardware_edit_is_one_entry_and_a_jobs_own_edit_another(project):
    project.jobs(f"jobs:\n{many(3)}  big: {{gpus: 4, commands: [./big.sh]}}")
    project.commit()
    amd = project.read("platforms/amd.yml")
    project.write("platforms/amd.yml", amd.replace("{{ gpus }}", "{{ gpus * 2 }}"))
    project.write(JOBS, project.read(JOBS).replace("tests/1", "tests/one"))
    assert summary(project.run("diff", "--format=json")) == [
        "changed job0 job1 job2 big",
        "changed job1",
    ]


LONG = "pytest -q -x -m gpu tests/lora"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a: {commands: [./x]}", "b: {commands: [./x]}", ["renamed b"]),
        ("a: {commands: [./x]}", "b: {gpus: 2, commands: [./x]}", ["renamed b", "changed b"]),
        (
            "a: {key: k, commands: [./x]}",
            "b: {key: k, commands: [./y]}",
            ["renamed b", "changed b"],
        ),
        (f"a: {{commands: [{LONG}]}}", f"b: {{commands: [{LONG} -v]}}", ["renamed b", "changed b"]),
        ("a: {commands: [pytest a]}", "b: {commands: [pytest b]}", ["added b", "removed a"]),
        ("a: {group: X, commands: [./x]}", "a: {group: Y, commands: [./x]}", ["renamed Y"]),
    ],
)
def test_renames(project, before, after, expected):
    assert summary(between(project, f"  {before}", f"  {after}", "--format=json")) == expected


def test_jobs_that_share_boilerplate_are_not_taken_for_each_other(project):
    template = "  job{0}: {{commands: [pytest -q -x -m gpu --color=yes tests/{0}]}}\n"
    after = many(2, template) + template.format(3)
    result = between(project, many(3, template), after, "--format=json")
    assert summary(result) == ["added job3", "removed job2"]


def test_each_of_many_renamed_jobs_finds_its_own_past(project):
    template = "  NAME{0}: {{commands: [pytest -q -x tests/{0} MORE]}}\n"
    before = many(200, template.replace("NAME", "old").replace("MORE", ""))
    after = many(200, template.replace("NAME", "new").replace("MORE", "-v"))
    *renames, changed = between(project, before, after, "--format=json").json["changes"]
    pairs = [(change["old_name"], change["steps"][0]["name"]) for change in renames]
    assert pairs == [(f"old{number}", f"new{number}") for number in range(200)]
    assert len(changed["steps"]) == 200


def test_a_plugin_is_compared_option_by_option_across_versions(project):
    job = "  a: {{commands: [./a], plugins: [{{'cache#v{}': {{path: {}, key: k}}}}]}}"
    text = between(project, job.format(1, "x"), job.format(2, "y")).stdout
    assert "plugins[cache]: cache#v1 -> cache#v2\n    plugins[cache].path: x -> y\n" in text


def test_a_dirty_tree_and_its_index_are_left_alone(project):
    between(project, many(1), many(2))
    project.git("add", "--all")
    project.jobs(f"jobs:\n{many(3)}")
    files = {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}
    result = project.run("diff", "--exit-code", "--format=json")
    assert (result.status, summary(result)) == (1, ["added job1", "added job2"])
    assert files == {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


def test_a_base_with_no_project_shows_everything_as_added(project):
    project.jobs(f"jobs:\n{many(7)}")
    project.git("init", "--quiet")
    everything = ["added " + " ".join(f"job{number}" for number in range(7))]
    assert summary(project.run("diff", "--format=json").ok()) == everything
    project.git("commit", "--allow-empty", "--message=empty")
    assert summary(project.run("diff", "--format=json").ok()) == everything
    project.commit()
    assert "amd/ready (removed)  7 -> 0 (-7)" in project.run("diff", "HEAD", "HEAD~").ok().stdout


def test_a_project_in_a_subfolder_that_moves_into_dot_buildkite(project):
    project.jobs(f"jobs:\n{many(1)}")
    (project.path / "sub/.buildkite").mkdir(parents=True)
    (project.path / "platforms").rename(project.path / "sub/platforms")
    project.commit()
    (project.path / "sub/platforms").rename(project.path / "sub/.buildkite/platforms")
    project.write(f"sub/.buildkite/{JOBS}", f"jobs:\n{many(2)}")
    assert summary(project.run("-C", "sub", "diff", "--format=json").ok()) == ["added job1"]


def test_three_dots_compare_with_the_merge_base(project):
    between(project, many(1), many(2))
    project.git("switch", "--quiet", "--create", "topic")
    project.commit()
    project.git("switch", "--quiet", "main")
    project.write("platforms/jobs/more.yml", "jobs: {more: {commands: [./more.sh]}}")
    project.commit()
    assert summary(project.run("diff", "main...topic", "--format=json")) == ["added job1"]
    assert "removed more" in summary(project.run("diff", "main..topic", "--format=json"))


def test_clear_errors(project):
    project.jobs("jobs: {a: {comands: [./a.sh]}}")
    assert "not a git repository" in project.run("diff").stderr
    broken = project.commit()
    project.jobs("jobs: {a: {commands: [./a.sh]}}")
    assert project.run("diff").findings[0].startswith(f"{broken[:12]}:")
    result = project.run("diff", "mian")
    assert (result.status, result.stdout) == (1, "")
    assert 'unknown revision "mian"; did you mean "main"?' in result.stderr
    assert "[not-a-pipeline]" in project.run("diff", JOBS, JOBS).stderr
    assert "cannot read missing.yml" in project.run("diff", "missing.yml", JOBS).stderr


def test_rendered_files_need_no_project_and_may_be_yaml_or_json(folder):
    render = ("--example", "render", "cuda", "--level=ready", "-o")
    folder.run(*render, "a.yml").ok()
    folder.run(*render, "a.json", "--format=json").ok()
    folder.run("diff", "--exit-code", "a.yml", "a.json").ok()
    folder.write("b.yml", folder.read("a.yml").replace("cuda-l4", "cuda-l40"))
    [change] = folder.run("diff", "a.json", "b.yml", "--format=json").ok().json["changes"]
    assert {field["field"] for field in change["fields"]} == {"agents.queue"}


def test_steps_without_keys(folder):
    folder.write("a.yml", "[{label: T, command: a}, wait, {label: T, command: b}, wait]")
    folder.write("b.yml", "[{label: T, command: a}, wait, {label: T, command: c}]")
    result = folder.run("diff", "a.yml", "b.yml", "--format=json")
    assert summary(result) == ["removed wait (2)", "changed T (2)"]


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_secrets_are_hidden_but_their_change_shows(project, format):
    job = """\
  a:
    env: {HF_TOKEN: S1, FROM_AGENT_TOKEN: $$PASSED}
    plugins:
      - docker#v5.13.0: {image: i, environment: [DB_PASSWORD=S2 S2]}
      - kubernetes: {env: [{name: MY_SECRET, value: S3}]}
    commands:
      - export A_API_KEY=S4 B_TOKEN="S5 S5"
      - run -e "C_TOKEN=S6 S6" ${D_TOKEN:-S7} $E_TOKEN
      - curl -H "Bearer S1" hf_S8aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
"""
    before, after = (re.sub(r"S(\d)", rf"{word}\1", job) for word in ("hushold", "hushnew"))
    changed = between(project, before, after, "--format", format).stdout
    project.git("switch", "--quiet", "--orphan", "empty", "--discard-changes")
    project.start().jobs(f"jobs:\n{after}")
    added = project.run("diff", "--format", format).ok().stdout
    project.run("lock").ok()
    assert "hush" not in changed + added + project.read("platforms/pipegen.lock")
    for name in ("env.HF_TOKEN", "DB_PASSWORD", "MY_SECRET", "B_TOKEN", "$E_TOKEN"):
        assert name in changed


HOSTILE = '"<script>|`x` @team\\e[31m": {commands: ["```\\n</details>\\e]0;title\\a"]}'


def test_text_stays_text(project):
    text = between(project, many(1), f"{many(1)}  {HOSTILE}").stdout
    assert "added <script>|`x` @team\\x1b[31m" in text
    assert "\x1b" not in text
    markdown = project.run("diff", "--format=markdown").stdout
    prose, block, rest = re.split("^````.*\n", markdown, flags=re.M)
    assert "&lt;script&gt;\\|\\`x\\` @&#8288;team" in prose
    assert "+   ```\n+   </details>\\x1b]0;title\\x07\n" in block
    assert rest == ""


@pytest.mark.parametrize(("jobs", "lines"), [(100, 10), (1, 1000)])
def test_markdown_is_cut_to_fit_and_says_so(project, jobs, lines):
    def catalogue(word):
        commands = (f"echo {word}{{0}}-{line} {'é' * 30}" for line in range(lines))
        return many(jobs, f"  job{{0}}x: {{{{commands: [{', '.join(commands)}]}}}}\n")

    after = re.sub(r"new(\d+)", r"new\1x\1", catalogue("new"))
    markdown = between(project, catalogue("old"), after, "--format=markdown").stdout
    assert 10_000 < len(markdown.encode()) <= 60_000
    assert markdown.count("```diff\n") == markdown.count("\n```\n")
    assert markdown.splitlines()[-1].startswith("**Cut to fit")


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(folder, env, is_coloured):
    folder.write("a.yml", "steps: []")
    folder.write("b.yml", "steps: [wait]")
    terminal, device = pty.openpty()
    with os.fdopen(terminal, "rb", buffering=0) as screen, os.fdopen(device, "wb") as stdout:
        command = [sys.executable, "-m", "pipegen", "diff", "a.yml", "b.yml"]
        env = {**os.environ, "TERM": "xterm", **env}
        subprocess.run(command, cwd=folder.path, env=env, stdout=stdout, check=True)
        assert (b"\x1b[" in screen.read(4096)) == is_coloured


scalars = st.sampled_from([None, True, 1, 1.0, "1", "", "a", "a\n", "a\nb", "b"])
keys = st.sampled_from(["name", "plugins", "a", "a#1"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5
)


@given(st.dictionaries(keys, values), st.dictionaries(keys, values))
def test_any_difference_is_found_and_shows(before, after):
    changes = list(field_changes(before, after))
    assert bool(changes) == (to_json(before) != to_json(after))
    assert all(any(line[0] in "+-" for line in change.lines) for change in changes)


@given(st.permutations(range(8)), st.integers(0, 7))
def test_what_is_not_displaced_keeps_its_order(order, item):
    moved = displaced(range(8), order)
    staying = [each for each in order if each not in moved]
    assert staying == sorted(staying)
    assert len(displaced(order, [item, *(each for each in order if each != item)])) <= 1


def steps_differ(folder, old, new):
    for name, step in (("old.yml", old), ("new.yml", new)):
        folder.write(name, f"steps: [{{key: a, command: a}}, {{key: b, command: b}}, {step}]")
    result = folder.run("diff", "old.yml", "new.yml", "--exit-code", "--format=json")
    fields = [field["field"] for change in result.json["changes"] for field in change["fields"]]
    assert result.status == bool(fields)
    return fields


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("command: x", "commands: [x]"),
        ('command: "x\\ny\\n"', "commands: [x, y]"),
        (r"command: echo \$X", "command: echo $$X"),
        ("name: C", "label: C"),
        ("depends_on: a", "depends_on: [{step: a, allow_failure: false}]"),
        ("depends_on: [a, b]", "depends_on: [b, a]"),
        ("depends_on: ~", "depends_on: []"),
        ("soft_fail: false, skip: 'false', env: {}, type: command", "if: ~"),
        ("soft_fail: true", "soft_fail: [{exit_status: '*'}]"),
        ("agents: [queue=q]", "agents: {queue: q}"),
        ("env: {A: 1, B: true}", "env: {B: 'true', A: '1'}"),
        ("parallelism: '2'", "parallelism: 2"),
        ("artifact_paths: a; b", "artifact_paths: [a, b]"),
        ("branches: main dev", "branches: [main, dev]"),
        ("matrix: [1, 2]", "matrix: {setup: [1, 2]}"),
        ("retry: {automatic: {exit_status: 1}}", "retry: {automatic: [{exit_status: [1]}]}"),
        ("plugins: {p#v1: {x: 1}, q#v1: ~}", "plugins: [{p#v1: {x: 1}}, q#v1]"),
        ("plugins: [p#v1]", "plugins: [github.com/buildkite-plugins/p-buildkite-plugin#v1]"),
    ],
)
def test_two_spellings_of_a_field_are_no_change(folder, old, new):
    steps = (
        f"{{key: c, {'' if text.startswith('command') else 'command: c, '}{text}}}"
        for text in (old, new)
    )
    assert steps_differ(folder, *steps) == []


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        ("wait", "{wait: ~}", []),
        ("waiter", "{type: wait}", []),
        ("{id: c, command: c}", "{command: {key: c, command: c}}", []),
        ("{block: Go}", "{manual: ~, label: Go}", []),
        ("{key: c, block: Go}", "{key: c, block: ~, label: Stop}", ["block"]),
        ("{key: c, block: ~}", "{key: c, input: ~}", ["block", "input"]),
        ("{key: c, command: x}", "{key: c, command: y}", ["command"]),
        ("{key: c, command: x}", "{key: c, commands: [x, y]}", ["commands"]),
        ("{key: c, command: $X}", "{key: c, command: $$X}", ["command"]),
        ("{command: c}", "{command: c, depends_on: []}", ["depends_on"]),
        ("{command: c, agents: [q=1, os=a]}", "{command: c, agents: {q: 2, os: a}}", ["agents.q"]),
        ("{command: c, env: {A: 1, B: x}}", "{command: c, env: {A: '1', B: y}}", ["env.B"]),
        ("{plugins: [p: {x: 1}]}", "{plugins: [p: {x: '1'}]}", ["plugins[p].x"]),
    ],
)
def test_only_what_buildkite_reads_differently_shows(folder, old, new, fields):
    assert steps_differ(folder, old, new) == fields


def test_a_row_whose_figures_stay_is_left_out(project):
    text = between(project, "  a: {commands: [x]}", "  a: {commands: [y]}").stdout
    assert "changed a" in text
    assert "GPU-minutes" not in text + project.run("diff", "--format=markdown").stdout


@pytest.mark.parametrize(
    ("place", "names"),
    [
        ("", "all 9 pipelines"),
        ("platforms: [amd]", "amd/ready, amd/merge, amd/nightly"),
        ("platforms: [amd, npu]", "amd/*, npu/*"),
        ("levels: [merge, nightly]", "*/merge, */nightly"),
        ("platforms: [amd, npu], levels: [ready, merge]", "4 pipelines (amd/ready, amd/merge, npu"),
    ],
)
def test_many_pipelines_are_named_in_short(project, place, names):
    project.write("platforms/pipegen.yml", "version: 1\nlevels: [ready, merge, nightly]\n")
    for platform in ("cuda", "npu"):
        project.write(f"platforms/{platform}.yml", project.read("platforms/amd.yml"))
    text = between(project, many(1), f"{many(1)}  b: {{commands: [b], {place}}}").stdout
    assert f"added b in {names}" in text


@pytest.mark.parametrize("revisions", [["main", "topic"], ["main..topic"], ["main...topic"]])
def test_branches_are_named_as_given(project, revisions):
    between(project, many(1), many(2))
    project.git("switch", "--quiet", "--create", "topic")
    project.commit()
    text = project.run("diff", *revisions).ok().stdout
    assert text.startswith("1 pipeline changed between main and topic\n")
