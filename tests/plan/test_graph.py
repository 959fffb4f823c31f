"""Keys, groups, dependencies and barriers."""

import re

import pytest

SETUP = "setup:\n  image: {commands: build, queue: cpu}\n  cache: {commands: warm, queue: cpu}\n"


def dependencies(project, *arguments):
    steps = project.steps(*arguments)
    return {key: step.get("depends_on", "absent") for key, step in steps.items()}


@pytest.mark.parametrize("name", ["C++ kernels / fp8", "x" * 95, "测试", "a.b,c", "größe", "$X"])
def test_derived_keys_are_legal(project, name):
    project.jobs(f"jobs: {{'{name}': {{commands: make}}, '{name}构建': {{commands: make}}}}")
    keys = list(project.steps())
    assert len(keys) == 2
    assert all(re.fullmatch(r"amd-ready[A-Za-z0-9_:-]{1,91}", key) for key in keys)


@pytest.mark.parametrize(
    "jobs",
    [
        "jobs: {A+B: {commands: x}, A B: {commands: x}}",
        "jobs: {a: {commands: x}, b: {block: go, key: amd-ready-a}}",
        "groups: {g: {key: k}}\njobs: {a: {commands: x, group: g, key: k}}",
    ],
)
def test_keys_are_unique_across_jobs_gates_and_groups(project, jobs):
    project.jobs(jobs)
    assert all(finding.endswith("[duplicate-key]") for finding in project.refused())


def test_a_fixed_key_cannot_serve_two_levels_of_one_upload(project):
    project.jobs("jobs: {a: {commands: x, key: fixed}}")
    assert list(project.steps("amd", "ready")) == ["fixed"]
    assert "[duplicate-key]" in project.refused("amd", "ready,merge")[0]


@pytest.mark.parametrize("key", ["x" * 101, "a.b", "0f3c9e1d-7b2a-4c68-8a1b-0f3c9e1d7b2a"])
def test_illegal_keys(project, key):
    project.jobs(f"jobs: {{a: {{commands: x, key: {key}}}}}")
    assert "[bad-key]" in project.refused()[0]


def test_keys_are_judged_after_interpolation(project):
    project.jobs("""
        jobs:
          a: {commands: x, key: "${CHIP:-a}_unit", timeout_in_minutes: "${T?}"}
          b: {commands: x, depends_on: a}
    """)
    assert dependencies(project)["amd-ready-b"] == ["${CHIP:-a}_unit"]


def test_depends_on_names_jobs_groups_and_keys(project):
    project.jobs("""
        external_keys: [upload]
        groups:
          Late: {depends_on: build, if: build.tag == null, label: Later}
        jobs:
          build: {commands: x, group: Early}
          keyed: {commands: x, key: own}
          a:
            commands: x
            group: Late
            depends_on: [Early, own, {step: upload, allow_failure: true}]
    """)
    steps = project.steps()
    assert steps["amd-ready-a"]["depends_on"] == [
        "amd-ready-group-early",
        "own",
        {"step": "upload", "allow_failure": True},
    ]
    late = steps["amd-ready-group-late"]
    assert (late["group"], late["if"]) == ("Later", "build.tag == null")
    assert late["depends_on"] == ["amd-ready-build"]


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ("unit: {commands: x}, a: {commands: x, depends_on: Units}", 'did you mean "unit"?'),
        ("a: {commands: x, depends_on: upload-step}", "external_keys"),
        ("a: {commands: x, levels: merge}, b: {commands: x, depends_on: a}", "does not run on"),
        ("a: {commands: x, depends_on: b}, b: {commands: x, depends_on: a}", "[dependency-cycle]"),
        ("a: {commands: x, group: g, depends_on: g}", "[dependency-cycle]"),
        ("a: {commands: x, depends_on: b}, w: {wait: }, b: {commands: x}", "[dependency-cycle]"),
        ("a: {commands: x}, b: {commands: x, key: a}, c: {commands: x, depends_on: a}", "both"),
        ("a: {commands: x, group: g}, w: {wait: }, b: {commands: x, group: g}", "[split-group]"),
    ],
)
def test_graphs_that_cannot_work(project, jobs, message):
    project.jobs(f"jobs: {{{jobs}}}")
    assert message in project.refused()[0]


def test_a_misspelt_group_does_not_cost_its_jobs_their_condition(project):
    project.jobs("groups: {Nightly: {if: 'false'}}\njobs: {a: {commands: x, group: Nigthly}}")
    assert 'did you mean "Nigthly"? [unused-group]' in project.refused()[0]


def test_a_job_may_consist_of_its_group_and_the_defaults(project):
    project.jobs("defaults: {commands: x}\njobs: {a: {group: G}}")
    assert project.steps()["amd-ready-a"]["commands"] == ["x"]


def test_absent_null_and_empty_dependencies_stay_distinct(project):
    project.jobs("""
        jobs:
          absent: {block: Go}
          none: {block: Go, depends_on: ~}
          empty: {commands: x, depends_on: []}
    """)
    assert list(dependencies(project).values()) == ["absent", None, []]


def test_every_kind_of_step_in_order_with_only_the_defaults_that_fit(project):
    project.jobs("""
        defaults: {timeout_in_minutes: 5, if: "true"}
        jobs:
          w: {wait: , continue_on_failure: true}
          ask: {input: Version?, fields: [{text: Version, key: version}]}
          gate: {block: }
          deploy: {trigger: deploy, build: {env: {V: 3.10}}}
    """)
    steps = project.render()["steps"]
    assert [{k: v for k, v in step.items() if k not in ("key", "if")} for step in steps] == [
        {"wait": None, "continue_on_failure": True},
        {"input": "Version?", "fields": [{"text": "Version", "key": "version"}]},
        {"block": "gate"},
        {"trigger": "deploy", "label": "deploy", "build": {"env": {"V": "3.10"}}},
    ]
    assert all(step["if"] == "true" for step in steps)


def test_jobs_wait_for_setup_and_defaults_do_not_reach_it(project):
    project.append("platforms/amd.yml", SETUP)
    project.jobs("""
        jobs:
          all: {commands: x}
          one: {commands: x, setup: [cache], depends_on: all, platforms: [amd]}
          none: {commands: x, setup: []}
    """)
    assert project.steps()["amd-image"]["agents"] == {"queue": "cpu"}
    assert dependencies(project) == {
        "amd-image": "absent",
        "amd-cache": "absent",
        "amd-ready-all": ["amd-image", "amd-cache"],
        "amd-ready-one": ["amd-cache", "amd-ready-all"],
        "amd-ready-none": "absent",
    }
    assert dependencies(project, "amd", "ready", "--no-setup") == {
        "amd-ready-all": "absent",
        "amd-ready-one": ["amd-ready-all"],
        "amd-ready-none": "absent",
    }


def test_waiting_for_setup_does_not_let_a_job_past_a_gate(project):
    project.append("platforms/amd.yml", "setup: {image: {commands: build, queue: cpu}}")
    project.jobs("""
        jobs:
          gate: {block: Go}
          a: {commands: x, group: g}
          w: {wait: , group: g}
          b: {commands: x, group: g}
          early: {commands: x, depends_on: []}
    """)
    found = dependencies(project)
    assert found["amd-ready-a"] == ["amd-image", "amd-ready-gate"]
    assert found["amd-ready-b"] == ["amd-image", "amd-ready-gate", "amd-ready-w"]
    assert found["amd-ready-early"] == ["amd-image"]


def test_one_levels_barrier_does_not_hold_up_another(project):
    project.jobs("jobs: {a: {commands: x}, gate: {block: Go}, b: {commands: x}}")
    assert dependencies(project, "amd", "merge,ready") == {
        "amd-ready-a": "absent",
        "amd-ready-gate": "absent",
        "amd-ready-b": "absent",
        "amd-merge-a": None,
        "amd-merge-gate": ["amd-merge-a"],
        "amd-merge-b": ["amd-merge-gate"],
    }


def test_only_brings_in_what_the_named_jobs_need(project):
    project.append("platforms/amd.yml", SETUP)
    project.jobs("""
        defaults: {platforms: [amd], setup: [image]}
        jobs:
          base: {commands: x, group: g}
          other: {commands: x, group: h}
          middle: {commands: x, depends_on: g}
          top: {commands: x, depends_on: middle}
    """)
    assert list(project.steps("amd", "ready", "--only", "top")) == [
        "amd-image",
        "amd-ready-group-g",
        "amd-ready-base",
        "amd-ready-middle",
        "amd-ready-top",
    ]
    assert 'did you mean "top"?' in project.refused("amd", "ready", "--only", "tpo")[0]


def test_service_limits(project):
    project.jobs("jobs: {a: {commands: x, parallelism: 500, group: g}}")
    result = project.run("render", "amd", "--level", "ready").ok()
    assert "warning: 501 jobs" in result.stderr
    project.append("platforms/pipegen.yml", "limits: {jobs_per_build: 500}")
    assert "[service-limit]" in project.refused()[0]


def test_a_levels_env_joins_an_env_in_passthrough(project):
    levels = "{ready: {pipeline: {env: {A: level, B: level}}}, merge: }"
    project.write("platforms/pipegen.yml", f"version: 1\nlevels: {levels}")
    project.jobs("jobs: {a: {commands: x, passthrough: {env: {B: job}}}}")
    steps = project.steps("amd", "ready,merge")
    assert steps["amd-ready-a"]["env"] == {"A": "level", "B": "job"}
    assert steps["amd-merge-a"]["env"] == {"B": "job"}


def test_the_log_names_the_jobs_that_cannot_move(project):
    project.append("platforms/amd.yml", "# new\n  mi355: {queue: new}\n")
    project.jobs("jobs: {a: {commands: x, movable_to: [mi355]}, b: {commands: x}}")
    log = project.run("render", "amd", "--level=ready,merge", "--hardware=mi355").ok().stderr
    assert "run on mi355, except those that cannot move: b\n" in log


def test_a_template_sees_its_levels_env_when_levels_are_combined(project):
    levels = "{ready: {pipeline: {env: {A: own}}}, merge: }"
    project.write("platforms/pipegen.yml", f"version: 1\nlevels: {levels}")
    extra = "{% block extra %}\nenv: {SEEN: {{ pipeline.env.A | default('no') }}}\n{% endblock %}"
    project.write("templates/amd.yml.j2", '{% extends "amd.yml.j2" %}\n' + extra)
    project.jobs("jobs: {a: {commands: x}}")
    steps = project.steps("amd", "ready,merge").values()
    assert [step["env"]["SEEN"] for step in steps] == ["own", "no"]
