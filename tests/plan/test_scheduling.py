"""However a level is uploaded, the same jobs run as when it is uploaded alone, whatever fails."""

import json
import random
from pathlib import Path

import pytest

from pipegen.buildkite.validate import JobLimits
from pipegen.catalog.files import ProjectFiles
from pipegen.data import without
from pipegen.project import LoadedProject
from pipegen.selection.model import Change, Request
from pipegen.selection.selector import choose
from pipegen.upload.batches import split
from tests.support.scheduler import FAILED, PASSED, PENDING, started
from tests.support.workspace import flatten

LEVELS = ("one", "two")
SETUP = {"image": {"commands": "build", "queue": "cpu"}}


def random_jobs(rng, size):
    """Steps depend only on earlier ones, so there is no cycle."""
    jobs, groups, targets, group = {}, {}, [], None

    def dependencies(fields):
        if rng.random() < 0.25:
            chosen = rng.sample(targets, min(len(targets), rng.randint(0, 2)))
            fields["depends_on"] = [
                {"step": t, "allow_failure": rng.random() < 0.3} for t in chosen
            ]
        if rng.random() < 0.35:
            fields["allow_dependency_failure"] = True
        return fields

    for number in range(size):
        if group and rng.random() < 0.4:
            targets.append(group)
            group = None
        if not group and rng.random() < 0.25:
            group = f"g{number}"
            groups[group] = dependencies({})
        name = f"s{number}"
        job = rng.choices(
            [
                {"commands": name, "sources": [f"{name}.py"]},
                {"commands": name + " ${{ level }}", "sources": [f"{name}.py"]},
                {"wait": None},
                {"wait": None, "continue_on_failure": True},
                {"block": name},
            ],
            weights=[9, 2, 2, 3 if size < 20 else 6, 1],
        )[0]
        jobs[name] = dependencies(job | ({"group": group} if group else {}))
        targets.append(name)
    return {"groups": groups, "jobs": jobs | {"last": {"commands": "last"}}}


def load(jobs, setup):
    settings = {"version": 1, "levels": LEVELS, "changes": {"unselected": "block"}}
    platform = {"hardware": {}, "defaults": {"queue": "gpu"}, "setup": setup}
    files = {"pipegen.yml": settings, "amd.yml": platform, "jobs/jobs.yml": jobs}
    contents = {f"platforms/{name}": json.dumps(data).encode() for name, data in files.items()}
    return LoadedProject.load(ProjectFiles(Path(), contents))


def keys_in(uploads):
    return {step["key"] for upload in uploads for step in flatten(upload["steps"])}


def random_results(rng, names, ends):
    chosen = {name: rng.choice(ends) for name in rng.sample(names, min(len(names), 3))}

    def result_of(step):
        end = chosen.get(step["key"].rpartition("-")[2], PASSED)
        is_offer = step["key"].startswith("offer:")
        return PASSED if is_offer or ("block" in step and end == FAILED) else end

    return result_of


# The large catalogues have so many barriers that a step names only some of them.
@pytest.mark.parametrize(("seed", "size"), [(s, 90 if s < 6 else 3 + s % 9) for s in range(90)])
def test_the_same_jobs_run(seed, size):
    rng = random.Random(seed)
    jobs = random_jobs(rng, size)
    names = [name for name, job in jobs["jobs"].items() if "wait" not in job]
    plain = load(jobs, {})
    alone = [plain.render("amd", [level]).document for level in LEVELS]
    project = load(jobs, SETUP) if seed % 3 else plain

    def uploads(levels=LEVELS, limit=None, **options):
        pipeline = choose(project, Request("amd", levels, **options)).pipeline
        return split(pipeline, JobLimits(limit or 500, 4000))

    some = rng.sample([name for name in names if "commands" in jobs["jobs"][name]], 1)
    whole = {
        "alone": uploads(("one",)),
        "combined": uploads(),
        "split": uploads(limit=6),
        "without setup": uploads(setup=False),
    }
    deduplicated = uploads(dedupe=True)
    narrowed = {
        "only": uploads(only=tuple(some)),
        "only, split": uploads(only=("last",), limit=5),
        "offered": uploads(change=Change((f"{some[0]}.py",))),
    }
    assert keys_in(narrowed["offered"]) >= {f"amd-two-{name}" for name in some}

    for _ in range(20):
        results = random_results(rng, names, [FAILED, FAILED, PENDING, PASSED])
        expected = started(alone, results)
        for title, documents in whole.items():
            wanted = {key for key in expected if title != "alone" or "-one-" in key}
            assert started(documents, results) - {"amd-image"} == wanted, title

        ran, kept = started(deduplicated, results) - {"amd-image"}, keys_in(deduplicated)
        removed = {key.replace("-one-", "-two-") for key in ran} - kept
        assert ran | removed == expected, "dedupe"

        # A job that is left out cannot hang.
        results = random_results(rng, names, [FAILED, PASSED])
        expected = started(alone, results)
        for title, documents in narrowed.items():
            wanted = expected if title == "offered" else expected & keys_in(documents)
            assert started(documents, results) - {"amd-image"} == wanted, title


def with_optional_and_weak_edges(rng, catalogue):
    jobs = catalogue["jobs"]
    for fields in (*jobs.values(), *catalogue["groups"].values()):
        if "commands" in fields and rng.random() < 0.25:
            fields["optional"] = True
        for edge in fields.get("depends_on", ()):
            edge["if_selected"] = rng.random() < 0.4
    return catalogue


def reference(catalogue, present):
    """The catalogue as somebody would write it who had only these steps, and no new fields."""
    jobs = {name: job for name, job in catalogue["jobs"].items() if name in present}
    groups = {
        job["group"]: catalogue["groups"][job["group"]] for job in jobs.values() if "group" in job
    }

    def plain(fields):
        result = without(fields, "optional")
        if "depends_on" in fields:
            edges = [edge for edge in fields["depends_on"] if edge["step"] in (*jobs, *groups)]
            result["depends_on"] = [without(edge, "if_selected") for edge in edges]
        return result

    sections = {"groups": groups, "jobs": jobs}
    return {title: {name: plain(f) for name, f in own.items()} for title, own in sections.items()}


@pytest.mark.parametrize("seed", range(120))
def test_optional_jobs_and_weak_edges_hold_up_nothing(seed):
    rng = random.Random(seed)
    catalogue = with_optional_and_weak_edges(rng, random_jobs(rng, 3 + seed % 10))
    jobs = catalogue["jobs"]
    jobs["first"] = {"commands": "x", "depends_on": []}  # so that something always runs
    project = load(catalogue, SETUP if seed % 3 else {})
    commands = [name for name, job in jobs.items() if "commands" in job]
    one = rng.choice(commands)

    for options in ({}, {"only": (one,)}, {"change": Change((f"{one}.py",))}):
        choice = choose(project, Request("amd", LEVELS, **options))
        uploads = split(choice.pipeline, JobLimits(rng.choice([8, 500]), 4000))
        running = {each.job.name for each in choice.decisions if each.runs} - {"image"}
        if "only" in options:
            assert one in running
        else:
            assert not any(jobs[name].get("optional") for name in running)
        for name in running:
            needed = {e["step"] for e in jobs[name].get("depends_on", ()) if not e["if_selected"]}
            assert needed & jobs.keys() <= running
        plain = load(reference(catalogue, running), {})
        alone = [plain.render("amd", [level]).document for level in LEVELS]

        for _ in range(8):
            results = random_results(rng, commands, [FAILED, FAILED, PENDING, PASSED])

            def unasked(step, results=results):
                return PENDING if step["key"].startswith("offer:") else results(step)

            assert started(uploads, unasked) - {"amd-image"} == started(alone, results), options
        if not options:
            assert choice.pipeline.document == project.render("amd", LEVELS).document
            everything = {f"amd-{level}-{name}" for level in LEVELS for name in commands}
            assert started(uploads, lambda step: PASSED) - {"amd-image"} == everything


def test_a_wait_that_continues_on_failure_does_not_bring_in_the_jobs_before_it(project):
    project.jobs(
        "jobs: {a: {commands: x}, w: {wait: , continue_on_failure: true}, b: {commands: x}}"
    )
    assert list(project.steps("amd", "ready", "--only=b")) == ["amd-ready-w", "amd-ready-b"]


def test_a_job_names_only_the_last_of_many_barriers(project):
    project.append("platforms/amd.yml", "setup: {image: {commands: build, queue: cpu}}")
    steps = (f"j{n}: {{commands: x}}, w{n}: {{wait: }}" for n in range(40))
    project.jobs(f"jobs: {{{', '.join(steps)}}}")
    found = project.steps("amd", "ready,merge")
    assert len(found["amd-ready-j16"]["depends_on"]) == 1 + 16
    assert found["amd-ready-j39"]["depends_on"] == ["amd-image", "amd-ready-w38"]
    assert found["amd-merge-w39"]["depends_on"] == ["amd-merge-w38", "amd-merge-j39"]


def test_a_barrier_that_may_be_left_out_stands_for_no_other(project):
    project.append("platforms/amd.yml", "setup: {image: {commands: build, queue: cpu}}")
    steps = ", ".join(f"j{n}: {{commands: x}}, w{n}: {{wait: }}" for n in range(20))
    rest = "a: {commands: x}, maybe: {wait: , if: build.tag != null}, b: {commands: x}"
    project.jobs(f"jobs: {{{steps}, {rest}}}")
    assert project.steps()["amd-ready-b"]["depends_on"][1:] == ["amd-ready-w19", "amd-ready-maybe"]


LEVEL_ENV = """
    version: 1
    pipeline: {env: {ALL: x}}
    levels: {ready: , merge: {pipeline: {env: {BIG: "1", PATH: "$PATH:/big"}}}}
"""


def test_a_levels_variables_reach_only_its_own_jobs(project):
    project.write("platforms/pipegen.yml", LEVEL_ENV)
    project.jobs("jobs: {a: {commands: x}, b: {commands: x, env: {BIG: own}}}")
    assert project.render("amd", "ready,merge")["env"] == {"ALL": "x"}
    steps = project.steps("amd", "ready,merge", "--dedupe")
    assert {key: step.get("env") for key, step in steps.items()} == {
        "amd-ready-a": None,
        "amd-ready-b": {"BIG": "own"},
        "amd-merge-a": {"BIG": "1", "PATH": "$PATH:/big"},
        "amd-merge-b": {"BIG": "own", "PATH": "$PATH:/big"},
    }


@pytest.mark.parametrize("use", ["image: app:$BIG", "if: build.env('BIG') == '1'"])
def test_a_levels_variable_that_the_upload_needs_is_refused(project, use):
    project.write("platforms/pipegen.yml", LEVEL_ENV)
    project.jobs(f"jobs:\n  a:\n    commands: x\n    {use}\n")
    assert "only merge sets BIG" in project.refused("amd", "ready,merge")[0]


def test_groups_of_two_levels_can_be_told_apart(project):
    project.jobs("""
        jobs:
          a: {group: $Core, commands: x}
          b: {group: Slow, levels: [merge], commands: x}
    """)
    labels = [step["group"] for step in project.render("amd", "ready,merge")["steps"]]
    assert labels == ["$$Core (ready)", "$$Core (merge)", "Slow"]
    assert project.render("amd", "ready")["steps"][0]["group"] == "$$Core"
