"""Every kind of edit is caught by `check` and named by `diff`. Other edits move nothing."""

import pytest

from tests.support.workspace import Workspace

SETTINGS, AMD, JOBS = "platforms/pipegen.yml", "platforms/amd.yml", "platforms/jobs/jobs.yml"
TEMPLATE, DOCS = "templates/amd.yml.j2", "templates/pipelines/docs.yml.j2"
FILES = {
    SETTINGS: """
        version: 1
        levels:
          ready: {vars: {suite: quick}}
        pipeline: {env: {A: one, B: two}}
        pipelines: {docs: {}}
        """,
    AMD: """
        defaults: {hardware: mi300, timeout_in_minutes: 10}
        hardware:
          mi300: {gpu_counts: [1, 2], queue: "mi300-${{ gpus }}"}
        setup:
          image: {queue: cpu, timeout_in_minutes: 5, commands: [make image]}
        """,
    JOBS: """
        groups:
          Core: {if: build.branch == "main"}
        jobs:
          a: {group: Core, commands: ["./a.sh ${{ vars.suite }}"]}
          b: {group: Core, commands: ["./b.sh ${{ vars.suite }}"]}
          c: {gpus: 2, commands: [./c.sh]}
        """,
    TEMPLATE: '{% extends "generic.yml.j2" %}\n{% block extra %}\npriority: 1\n{% endblock %}\n',
    DOCS: """
        steps:
          - {label: Build, command: make docs, timeout_in_minutes: 5}
          - wait
          - {label: Publish, command: make publish, timeout_in_minutes: 5}
        """,
}
A = '  a: {group: Core, commands: ["./a.sh ${{ vars.suite }}"]}\n'
B = A.replace(" a:", " b:").replace("a.sh", "b.sh")
C = "  c: {gpus: 2, commands: [./c.sh]}\n"

# The file, the old and new text, what `check` says, and the kind, steps and fields of the diff.
EDITS = {
    "job": (JOBS, "./c.sh", "./c.sh -x", "changed c", "changed c commands"),
    "added": (JOBS, C, C + "  d: {commands: [./d.sh]}\n", "added d; job count 3 -> 4", "added d"),
    "removed": (JOBS, C, "", "removed c; job count 3 -> 2", "removed c"),
    "renamed": (JOBS, " c:", " d:", "added d; removed c", "renamed d"),
    "hardware": (AMD, "mi300-", "mi325-", "changed a, b, c", "changed a b c agents.queue"),
    "defaults": (AMD, ": 10", ": 20", "changed a, b, c", "changed a b c timeout_in_minutes"),
    "level": (SETTINGS, "quick", "full", "changed a, b", "changed a b commands"),
    "template": (
        TEMPLATE,
        ": 1",
        ": 2",
        "changed setup image, a, b, c",
        "changed image a b c priority",
    ),
    "setup": (AMD, "make image", "make all", "changed setup image", "changed image commands"),
    "order": (JOBS, A + B, B + A, "moved b", "moved b"),
    "group order": (JOBS, A + B + C, C + A + B, "moved c", "moved c"),
    "group field": (JOBS, '"main"', '"next"', "changed group Core", "changed Core if"),
    "membership": (JOBS, "c: {", "c: {group: Core, ", "changed c", "changed c (group)"),
    "top level": (SETTINGS, "one", "uno", "changed the top-level fields", "changed  env.A"),
    "env order": (
        *(SETTINGS, "A: one, B: two", "B: two, A: one"),
        *("changed the top-level fields", "changed  env (order)"),
    ),
    "no levels": (DOCS, "make docs", "make html", "changed Build", "changed Build command"),
}


@pytest.fixture(scope="module", params=["true", "false"], ids=["totals", "no totals"])
def committed(request, tmp_path_factory):
    project = Workspace(tmp_path_factory.mktemp("committed"))
    for name, text in FILES.items():
        project.write(name, text)
    project.append(SETTINGS, f"lock: {{totals: {request.param}}}\n")
    project.run("lock").ok()
    return project, request.param == "true"


@pytest.fixture
def locked(committed, folder):
    original, folder.keeps_totals = committed
    for path in original.path.rglob("*"):
        if path.is_file():
            folder.write(path.relative_to(original.path), path.read_bytes())
    folder.commit()
    return folder


def edit(project, file, old, new):
    assert old in project.read(file)
    project.write(file, project.read(file).replace(old, new))


def drift(project):
    findings = project.run("check", "--format=json").json
    return [finding["message"] for finding in findings if finding["rule"] == "lock-drift"]


@pytest.mark.parametrize("kind", EDITS)
def test_every_edit_is_caught_and_named(locked, kind):
    file, old, new, checked, diffed = EDITS[kind]
    edit(locked, file, old, new)
    pipeline = "docs" if file == DOCS else "amd/ready"
    checked = checked if locked.keeps_totals else checked.partition("; job count")[0]
    assert drift(locked) == [
        f"{pipeline}: {checked}; see `pipegen diff`, and run `pipegen lock` to accept"
    ]
    [change] = locked.run("diff", "--format=json").ok().json["changes"]
    fields = {field["field"] for field in change["fields"] if change["kind"] == "changed"}
    assert " ".join([change["kind"], *(s["name"] for s in change["steps"]), *fields]) == diffed


def test_comments_and_white_space_move_nothing(locked):
    before = locked.read("platforms/pipegen.lock")
    edit(locked, JOBS, C, "\n  # Why.\n  c:\n    commands:\n      - './c.sh'\n    gpus:   2\n")
    edit(locked, TEMPLATE, "priority: 1", "{# Why. #}\n\n# Why.\npriority:   1  ")
    locked.run("check").ok()
    assert locked.run("diff", "--exit-code").ok().stdout.startswith("No pipeline changes")
    locked.run("lock").ok()
    assert locked.read("platforms/pipegen.lock") == before


def test_a_job_that_changes_files_is_drift_only_if_the_order_changes(locked):
    edit(locked, JOBS, C, "")
    moved = locked.write("platforms/jobs/later.yml", f"jobs:\n{C}")
    assert drift(locked) == []
    moved.rename(moved.with_name("earlier.yml"))
    assert "moved c" in drift(locked)[0]


def test_pipelines_that_come_and_go(locked):
    edit(locked, SETTINGS, "ready:", "merge:")
    found = "\n".join(drift(locked))
    assert (
        "amd/merge: a new pipeline; added the top-level fields, setup image, group Core, a" in found
    )
    assert "amd/ready: the pipeline is gone; removed a, b, c" in found


def test_rules_and_drift_come_in_one_run(locked):
    edit(locked, JOBS, "c: {", "c: {sources: [nowhere/], ")
    edit(locked, JOBS, "./c.sh", "./c.sh -x")
    result = locked.run("check", "--format=json")
    assert (result.status, result.stderr) == (1, "")
    assert {finding["rule"] for finding in result.json} == {"dead-path", "lock-drift"}
    assert list(result.json[0]) == ["file", "line", "column", "severity", "rule", "message"]


def test_a_missing_lock_is_an_error(project):
    project.jobs("jobs: {a: {timeout_in_minutes: 5, commands: [./a.sh]}}")
    result = project.run("check")
    assert result.status == 1
    assert result.findings[0].endswith("run `pipegen lock` and commit the file [no-lock]")


def test_warnings_fail_only_a_strict_check(project):
    project.append(SETTINGS, "rules: {no-timeout: warning}\n")
    project.jobs("jobs: {a: {commands: [./a.sh]}}")
    project.run("lock").ok()
    assert "[no-timeout]" in project.run("check").ok().stderr
    assert project.run("check", "--strict").status == 1


def test_a_catalogue_that_does_not_load_is_reported_as_json_too(project):
    project.jobs("jobs: {a: {comands: [./a.sh]}}")
    result = project.run("check", "--format=json")
    assert result.status == 1
    assert any('did you mean "commands"' in finding["message"] for finding in result.json)
