import subprocess
import sys

import pytest

from tests.selection.support import names, render
from tests.support.workspace import PLATFORM

OMNI_SETTINGS = """
    version: 1
    levels:
      ready:
        when: build.pull_request.labels includes "ready"
      merge:
        when: >-
          build.pull_request.labels includes "merge-test" ||
          (build.pull_request.id == null && build.branch =~ /^(main|release\\/v[0-9.]+)$/ &&
           env("NIGHTLY") != "1" && env("WEEKLY") != "1" && env("NON_CRITICAL") != "1")
      nightly:
        when: >-
          build.pull_request.labels includes "nightly-test" ||
          (build.branch == "main" && env("NIGHTLY") == "1")
      weekly:
        when: >-
          build.pull_request.labels includes "weekly-test" ||
          (build.branch == "main" && env("WEEKLY") == "1")
    changes:
      run_all_when: env("NIGHTLY") == "1" || env("WEEKLY") == "1" || env("NON_CRITICAL") == "1"
"""
OMNI_LEVELS = {
    "cuda": """
        levels:
          ready: &weekly-e2e
            parts: {E2E: build.branch == "main" && env("WEEKLY") == "1"}
          merge: *weekly-e2e
          weekly:
            parts: {E2E: build.branch == "main" && env("NON_CRITICAL") == "1"}
    """,
    "npu": "levels: {merge: {unsupported: too few machines}}",
    "amd": """
        levels:
          ready:
            when: >-
              build.pull_request.labels includes "ready" || (build.pull_request.id != null &&
              !(build.pull_request.labels includes /^(merge|nightly|weekly)-test$/))
          merge: {run_all_when: "true"}
    """,
}
ALL, FILTERED, E2E = ["touched", "untouched", "e2e"], ["touched"], ["e2e"]


@pytest.mark.parametrize(
    ("event", "cuda", "npu", "amd"),
    [
        ("--label ready", *[{"ready": FILTERED}] * 3),
        ("--label merge-test", {"merge": FILTERED}, {}, {"merge": ALL}),
        ("--label nightly-test", *[{"nightly": FILTERED}] * 3),
        ("--label weekly-test", *[{"weekly": FILTERED}] * 3),
        ("--label ready,nightly-test", *[{"ready": FILTERED, "nightly": FILTERED}] * 3),
        ("--label not-ready", {}, {}, {"ready": FILTERED}),
        ("--pull-request 7 --branch main", {}, {}, {"ready": FILTERED}),
        ("--branch main", {"merge": FILTERED}, {}, {"merge": ALL}),
        ("--branch release/v1.2.3", {"merge": FILTERED}, {}, {"merge": ALL}),
        ("--branch main --env NIGHTLY=1", *[{"nightly": ALL}] * 3),
        (
            "--branch main --env WEEKLY=1",
            {"ready": E2E, "merge": E2E, "weekly": ALL},
            *[{"weekly": ALL}] * 2,
        ),
        ("--branch main --env NON_CRITICAL=1", {"weekly": E2E}, {}, {}),
    ],
)
def test_vllm_omnis_events(folder, event, cuda, npu, amd):
    folder.write("platforms/pipegen.yml", OMNI_SETTINGS)
    for name, levels in OMNI_LEVELS.items():
        folder.write(f"platforms/{name}.yml", PLATFORM.format(name="card"))
        folder.append(f"platforms/{name}.yml", levels)
    folder.jobs("""
        defaults: {commands: [test]}
        jobs:
          touched: {sources: [a/]}
          untouched: {sources: [b/]}
          e2e: {sources: [c/], group: E2E, commands: [test]}
    """)
    options = ["--level=auto", "--changed-files", folder.write("list", "a/x"), *event.split()]
    running = {"cuda": {}, "npu": {}, "amd": {}}
    for row in folder.run("list", "--format=json", *options).ok().json:
        if row["runs"]:
            running[row["platform"]].setdefault(row["level"], []).append(row["job"])
    assert running == {"cuda": cuda, "npu": npu, "amd": amd}


def test_the_environment_describes_the_build_and_flags_override_it(shop, monkeypatch):
    monkeypatch.setenv("BUILDKITE_BRANCH", "topic")
    monkeypatch.setenv("BUILDKITE_PULL_REQUEST", "7")
    monkeypatch.setenv("BUILDKITE_PULL_REQUEST_LABELS", "bug,ready")
    result = render(shop, "--only", "src", level="AUTO")
    assert names(result) == ["image", "src"]
    assert "build: pull request 7; branch topic; labels bug, ready" in result.stderr
    result = render(shop, "--label", "bug", level="auto")
    assert result.ok().json == {"steps": []}
    assert "nothing runs: no level of amd matches this build" in result.stderr


def test_a_level_that_the_platform_lacks_is_skipped(shop):
    shop.append("platforms/amd.yml", "levels: {merge: {unsupported: too few machines}}")
    result = render(shop, "--branch", "main", level="auto")
    assert names(result) == []
    assert "level merge matches, but amd has no merge level: too few machines" in result.stderr
    assert shop.run("list", "amd", "--level=merge").stderr == "pipegen: no jobs at merge\n"


def test_auto_needs_a_build(shop):
    assert "describe one with --branch" in shop.refused("amd", "auto")[0]


def test_auto_is_refused_if_no_build_could_ever_match(project):
    project.jobs("jobs: {a: {commands: [a]}}")
    assert "can never pick one" in project.refused("amd", "auto", "--branch", "main")[0]
    project.append("platforms/amd.yml", "levels: {merge: {when: build.branch == 'main'}}")
    assert names(render(project, "--branch", "topic", level="auto")) == []


def test_list_points_to_render_for_a_pipeline_without_levels(folder):
    result = folder.run("--example", "list", "release")
    assert result.status == 2
    assert "`pipegen render release`" in result.stderr


def test_a_mistyped_name_is_refused_even_if_no_level_matches(shop):
    assert "tpyo" in shop.refused("amd", "auto", "--branch", "topic", "--only", "tpyo")[0]


def test_every_faulty_condition_is_reported_where_it_is(shop):
    shop.append("platforms/cuda.yml", "levels:\n  merge: {when: true || build.brnch == 'x'}\n")
    shop.append("platforms/amd.yml", "levels:\n  merge: {parts: {kernel: 'true'}}\n")
    assert shop.refused("amd", "auto", "--label", "ready") == [
        'platforms/amd.yml:9:19: error: no platform has a group or job "kernel" at merge;'
        ' did you mean "kernels"? [unknown-job]',
        'platforms/cuda.yml:7:25: error: unknown variable "build.brnch";'
        ' did you mean "build.branch"? [bad-condition]',
    ]


@pytest.mark.parametrize(
    "options", ["--level auto,ready", "--level ready --label ready", "--level auto --env NIGHTLY"]
)
def test_options_that_make_no_sense_are_wrong_usage(shop, options):
    assert shop.run("render", "amd", *options.split()).status == 2


def test_a_plain_render_loads_neither_git_nor_conditions(shop):
    code = (
        "import sys; from pipegen.cli.main import main;"
        "assert main(['render', 'amd', '--level=merge', '-o', 'out.yml']) == 0; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=shop.path, text=True).split()
    assert {"regex", "pipegen.repository.git", "pipegen.buildkite.conditions"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("when", "hint"),
    [
        ('HAS "ready" || HAS "go"', "add the label `ready`"),
        ('HAS "a" && !(HAS "wip")', "add the label `a` and remove the label `wip`"),
        ("build.pull_request.draft == false", "mark the pull request as ready for review"),
        ('HAS "ready" && build.branch == "other"', None),
    ],
)
def test_a_pull_request_with_no_level_is_told_what_starts_one(shop, when, hint):
    when = when.replace("HAS", "build.pull_request.labels includes")
    shop.write("platforms/pipegen.yml", f"version: 1\nlevels: {{ready: {{when: '{when}'}}}}\n")
    draft = "--env=BUILDKITE_PULL_REQUEST_DRAFT=true"
    log = render(shop, "--label=wip", draft, level="auto").ok().stderr
    assert log.endswith(f"; to start ready, {hint}\n" if hint else "matches this build\n")
