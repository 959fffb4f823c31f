"""A change cannot switch off its own tests: what the base's rules select runs too."""

import pytest

from tests.selection.support import EVERYTHING, changing, clone, edit, names, render

SETTINGS, JOBS = "platforms/pipegen.yml", "platforms/jobs/jobs.yml"
AUTO = ("--label", "ready", "--changed")


def rewrite(workspace, file, old, new):
    assert old in workspace.read(file)
    workspace.write(file, workspace.read(file).replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "changed", "selected"),
    [
        (SETTINGS, '"ready"', '"raedy"', "src/a.py", ["image", "src"]),
        (SETTINGS, "[docs/,", "[src/, platforms/,", "src/a.py", ["image", "src"]),
        (SETTINGS, "[docker/, ", "[csrc/, ", "docker/a", EVERYTHING),
        (JOBS, "[test src]", "[test src], runs: []", "docs/a.md", ["image", "src"]),
        (JOBS, "[src/]", "[csrc/]", "src/a.py", ["image", "src"]),
        (
            "platforms/amd.yml",
            "setup:",
            'levels: {ready: {when: "false"}}\nsetup:',
            "src/a.py",
            ["image", "src"],
        ),
    ],
)
def test_what_the_bases_rules_select_still_runs(origin, file, old, new, changed, selected):
    rewrite(origin, file, old, new)
    edit(origin, changed, branch="topic")
    assert names(render(origin, *AUTO, level="auto")) == selected
    listed = changing(origin, file, changed, level="auto", options=AUTO)
    assert set(selected) <= set(names(listed))


def test_the_bases_parts_and_full_runs_count(origin):
    rewrite(origin, SETTINGS, "merge: {", "merge: {run_all_when: 'true', parts: {G: 'true'}, ")
    rewrite(origin, JOBS, "[csrc/],", "[csrc/], group: G,")
    origin.commit()
    rewrite(origin, SETTINGS, "run_all_when: 'true', parts: {G: 'true'}, ", "")
    edit(origin, "docs/a.md", branch="topic")
    result = render(origin, "--pull-request", "--changed", level="auto")
    assert names(result) == ["image", "merge-kernels"]
    assert "by the base's rules" in result.stderr


def test_a_level_that_is_gone_is_named(origin):
    rewrite(origin, SETTINGS, "ready: {when: '", "pr: {when: 'false && ")
    edit(origin, "src/a.py", branch="topic")
    assert "ready matches, but this change removes it" in render(origin, *AUTO, level="auto").stderr


def test_no_level_is_an_answer_only_if_the_bases_rules_are_known(origin, monkeypatch):
    monkeypatch.setenv("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "main")
    rewrite(origin, SETTINGS, '"ready"', '"raedy"')
    edit(origin, "src/a.py", branch="topic")
    checkout = clone(origin, "--single-branch")
    checkout.git("remote", "set-url", "origin", origin.path / "gone")
    [finding] = checkout.refused("amd", "auto", *AUTO)
    assert "the base's rules may pick one and are unknown" in finding
    checkout.git("branch", "main", "HEAD~1")
    assert names(render(checkout, *AUTO, level="auto")) == EVERYTHING
    assert names(render(checkout, "--pull-request", "--changed", level="auto")) == []


def test_a_change_may_repair_the_bases_rules(origin):
    rewrite(origin, SETTINGS, "[docs/,", '["[docs/",')
    rewrite(origin, SETTINGS, "build.branch", "build.brunch")
    origin.commit()
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("revert", "--no-edit", "HEAD")
    assert names(render(origin, *AUTO, level="auto")) == EVERYTHING


def test_a_line_that_moves_in_the_lock_selects_its_job(origin):
    """As after an upgrade of pipegen that renders one job differently."""
    origin.run("lock").ok()
    lock = origin.read("platforms/pipegen.lock")
    digest = lock.partition("job amd/ready core ")[2][:12]
    rewrite(origin, "platforms/pipegen.lock", digest, "0" * 12)
    origin.commit()
    origin.run("lock").ok()
    origin.commit()
    assert names(render(origin, "--base", "HEAD~1")) == ["image", "core"]


@pytest.mark.parametrize(
    ("changed", "selected"),
    [
        ("docs/api/a.txt", ["docs", "api"]),
        ("README.md", ["spelling"]),
        ("src/README.md", ["spelling"]),
        ("notes/a.md", ["spelling", "notes"]),
    ],
)
def test_a_source_wholly_under_ignore_outranks_it(origin, changed, selected):
    origin.jobs("""
        defaults: {commands: [test], setup: []}
        jobs:
          docs: {sources: [docs/, src/]}
          api: {sources: ["docs/{api,cli}/*"]}
          spelling: {sources: ["**/*.md"]}
          notes: {sources: [notes/]}
          src: {sources: [src/]}
          always: {}
    """)
    origin.commit()
    edit(origin, changed)
    assert [
        name for name in names(render(origin, "--base", "HEAD~1")) if name != "image"
    ] == selected


def test_a_changed_setup_step_selects_all_that_waits_for_it(origin):
    rewrite(origin, "platforms/amd.yml", "[build]", "[build], sources: [image/]")
    origin.jobs("""
        defaults: {commands: [test], sources: [src/]}
        jobs:
          direct: {group: G}
          indirect: {setup: [], depends_on: G}
          free: {setup: []}
    """)
    origin.commit()
    edit(origin, "image/Dockerfile")
    assert names(render(origin, "--base", "HEAD~1")) == ["image", "direct", "indirect"]


@pytest.mark.parametrize(
    ("fields", "note"),
    [
        ("levels: [merge]", "takes src out of ready"),
        ("skip: broken", "skips src at ready"),
        ("soft_fail: true", "lets src fail softly at ready"),
        ("quarantine: {until: 2999-01-01, reason: flaky}", "lets src fail softly at ready"),
        ("optional: true", "makes src optional at ready"),
        ("branches: never", "puts a new condition on src at ready"),
        ("timeout_in_minutes: 5", None),
    ],
)
def test_a_job_that_the_change_takes_out_is_named(origin, fields, note):
    rewrite(origin, "platforms/jobs/jobs.yml", "src: {", f"src: {{{fields}, ")
    origin.commit()
    log = render(origin, "--base", "HEAD~1").ok().stderr
    assert f"this change {note}\n" in log if note else "this change" not in log


def test_the_annotation_names_the_jobs_of_a_level_that_the_change_empties(origin, this_build):
    rewrite(origin, "platforms/jobs/jobs.yml", "jobs:", "defaults: {levels: [merge]}\njobs:")
    origin.commit()
    log = origin.run("upload", "amd", "--level=auto", "--label=ready", "--base=HEAD~1").ok().stderr
    assert "this change takes src, kernels, core out of ready" in log
    assert "this change takes src, kernels, core out of ready" in this_build.annotations[0]


def test_a_job_that_now_waits_for_an_optional_one_is_named(project):
    jobs = "jobs: {a: {commands: [a]%s}, b: {optional: true, commands: [b]}}"
    project.jobs(jobs % "")
    project.commit()
    project.jobs(jobs % ", depends_on: b")
    assert "this change makes a optional at ready" in render(project, "--base=HEAD").stderr
