"""`optional` jobs, and dependencies with `if_selected`."""

import pytest

JOBS = """
    jobs:
      unit: {group: Tests, sources: [app/], commands: [pytest tests/test_unit.py]}
      accuracy:
        group: Tests
        levels: {ready: {optional: true}, merge: }
        timeout_in_minutes: 100
        sources: [models/]
        commands: [pytest tests/test_accuracy.py]
      verdict:
        depends_on: [{step: accuracy, if_selected: true}, {step: unit, if_selected: true}]
        commands: [report]
"""


@pytest.fixture
def shop(project):
    project.jobs(JOBS)
    for name in ("app/a.py", "models/a.py"):
        project.write(name, "")
    project.write("tests/test_unit.py", "def test_a(): pass")
    project.write("tests/test_accuracy.py", "def test_b(): pass")
    return project


def test_an_optional_job_waits_behind_its_own_block(shop):
    steps = shop.steps()
    assert steps["amd-ready-accuracy"]["depends_on"] == ["offer:amd-ready-accuracy"]
    assert steps["offer:amd-ready-accuracy"]["block"] == "Run accuracy"
    assert steps["offer:amd-ready-group-tests"]["group"] == "Tests (optional)"
    assert steps["amd-ready-verdict"]["depends_on"] == ["amd-ready-unit"]
    merge = shop.steps("amd", "merge")
    assert merge["amd-merge-verdict"]["depends_on"] == ["amd-merge-accuracy", "amd-merge-unit"]


def test_naming_it_runs_it_whatever_has_changed(shop):
    shop.write("changed", "app/a.py\n")
    steps = shop.steps("amd", "ready", "--only=accuracy,verdict", "--changed-files=changed")
    assert list(steps) == ["amd-ready-group-tests", "amd-ready-accuracy", "amd-ready-verdict"]
    assert steps["amd-ready-verdict"]["depends_on"] == ["amd-ready-accuracy"]


@pytest.mark.parametrize("name", ["Tests", "acc*"])
def test_a_group_or_glob_keeps_the_block(shop, name):
    assert "offer:amd-ready-accuracy" in shop.steps("amd", "ready", f"--only={name}")


def test_if_selected_pulls_nothing_in(shop):
    shop.write("changed", "app/a.py\n")
    steps = shop.steps("amd", "merge", "--changed-files=changed")
    assert "amd-merge-accuracy" not in steps
    assert steps["amd-merge-verdict"]["depends_on"] == ["amd-merge-unit"]


def test_if_selected_may_name_what_only_another_pipeline_has_but_no_typo(project):
    jobs = """
        jobs:
          a: {levels: [merge], group: G, key: k, commands: x}
          b: {commands: x, depends_on: [%s]}
    """
    project.jobs(jobs % ", ".join(f"{{step: {name}, if_selected: true}}" for name in "aGk"))
    assert project.steps()["amd-ready-b"]["depends_on"] == []
    project.jobs(jobs % "{step: typo, if_selected: true}")
    assert 'no job, group or key is called "typo"' in project.refused()[0]


def test_a_job_that_needs_an_optional_one_waits_too(project):
    project.jobs("""
        jobs:
          build: {optional: true, commands: x}
          test: {depends_on: build, commands: x}
          end: {wait: }
          after: {commands: x}
    """)
    steps = project.steps()
    assert [step["key"] for step in steps["offer:amd:ready"]["steps"]] == [
        "offer:amd-ready-build",
        "amd-ready-build",
        "amd-ready-test",
    ]
    rows = project.run("list", "amd", "--level=ready", "--format=json").ok().json
    assert [row["job"] for row in rows if row["code"] == "optional"] == ["build", "test"]
    assert list(project.steps("amd", "ready", "--only=test")) == [
        "amd-ready-build",
        "amd-ready-test",
    ]


def test_a_family_stands_for_its_members_that_are_not_optional(project):
    project.jobs("""
        jobs:
          e2e: {commands: x, variants: {small: , large: {optional: true}}}
          report: {commands: x, depends_on: e2e}
    """)
    assert project.steps()["amd-ready-report"]["depends_on"] == ["amd-ready-e2e-small"]


def test_it_runs_no_tests_and_costs_nothing(shop):
    shop.jobs(JOBS.replace(", merge: }", "}"))
    shop.append(
        "platforms/pipegen.yml", "contracts: {cap: {match: {name: accuracy}, max_gpu_minutes: 50}}"
    )
    shop.run("lock").ok()
    shop.commit()
    unrun = shop.run("tests", "--unrun").stdout
    assert "test_accuracy.py" in unrun and "test_unit.py" not in unrun
    assert "over the cap" not in shop.run("check").ok().stderr
    assert "2 jobs to run" in shop.run("upload", "amd", "--level=ready", "--dry-run").stderr


@pytest.mark.parametrize("settings", ["", "lock: {totals: false}"])
def test_the_lock_and_the_diff_see_a_job_become_optional(shop, settings):
    shop.append("platforms/pipegen.yml", settings)
    shop.run("lock").ok()
    shop.run("check").ok()
    shop.commit()
    shop.jobs(JOBS.replace("sources: [app/]", "optional: true, sources: [app/]"))
    assert shop.run("check").status == 1
    assert "unit" in shop.run("diff", "HEAD").ok().stdout
    for command in (["report"], ["explain", "unit"], ["lock"], ["check"]):
        shop.run(*command).ok()


def test_a_setup_step_cannot_be_optional(shop):
    shop.append("platforms/amd.yml", "setup: {image: {commands: x, queue: q, optional: true}}")
    assert "a setup step cannot be optional" in shop.refused()[0]
