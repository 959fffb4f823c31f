"""Splitting keeps what a pipeline means, and each part is one that the service takes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite.validate import JobLimits
from pipegen.findings import PipegenError
from pipegen.render.pipeline import RenderedPipeline
from pipegen.text.source import Source
from pipegen.upload.batches import split
from pipegen.yaml.location import Location
from tests.support.upload_rules import edges, listed, refusal
from tests.support.workspace import flatten


def job(key, **fields):
    return {"key": key, "commands": ["true"], **fields}


def group(key, *steps, **fields):
    return {"group": key.title(), "key": key, "steps": list(steps), **fields}


def uploads(steps, limit, present=(), per_build=4000, **fields):
    pipeline = RenderedPipeline(
        "p", {**fields, "steps": steps}, Location(Source("pipegen.yml", "a: 1"))
    )
    batches = split(pipeline, JobLimits(limit, per_build), present)
    earlier = [{"steps": [job(key) for key in present]}]
    for batch in batches:
        assert refusal(batch, earlier, limit) is None
        earlier.append(batch)
    return batches


def keys(steps):
    return [step["key"] for step in flatten(steps) if "group" not in step]


def waits_for(steps):
    """For each step, all the steps that end before it starts, by Buildkite's documented rules."""
    members = {step["key"]: keys([step]) for step in flatten(steps)}
    direct = {}

    def visit(scope, inherited):
        for index, step in enumerate(scope):
            if "depends_on" in step:
                own = [key for target, _ in edges(step) for key in members[target]]
            elif step.keys() & {"wait", "block"}:
                own = keys(scope[:index])
            else:
                own = [other["key"] for other in scope[:index] if other.keys() & {"wait", "block"}]
            if "group" in step:
                visit(step["steps"], own)
            else:
                direct[step["key"]] = {*own, *inherited}

    visit(steps, [])
    for through in direct:
        for needs in direct.values():
            if through in needs:
                needs |= direct[through]
    return direct


@st.composite
def pipelines(draw):
    """Any mix of jobs, shards, barriers and groups, with edges in both directions but no cycle."""
    numbers = iter(range(100))

    def leaf():
        key = f"s{next(numbers)}"
        kind = draw(st.sampled_from(["job", "job", "job", "shards", "queued", "wait", "block"]))
        if kind in ("wait", "block"):
            return {kind: None, "key": key}
        extra = {"shards": {"parallelism": 3}, "queued": {"concurrency_group": "q"}}
        return job(key, **extra.get(kind, {}))

    sizes = draw(st.lists(st.sampled_from([0, 0, 1, 2, 5]), min_size=3, max_size=8))
    steps = [
        group(f"g{index}", *(leaf() for _ in range(size))) if size else leaf()
        for index, size in enumerate(sizes)
    ]
    anything = st.sampled_from(list(flatten(steps)))
    for step, target in draw(st.lists(st.tuples(anything, anything), max_size=8)):
        before = dict(step)
        step["depends_on"] = [*step.get("depends_on", []), target["key"]]
        if any(key in needs for key, needs in waits_for(steps).items()):
            step.clear()
            step.update(before)
    return steps


@settings(max_examples=200)
@given(pipelines(), st.integers(4, 9))
def test_every_step_arrives_once_and_waits_for_the_same_steps(steps, limit):
    build = listed(uploads(steps, limit))
    assert sorted(keys(build)) == sorted(keys(steps))
    assert waits_for(build) == waits_for(steps)

    def labels(entries):
        return {key: entry.get("group") for entry in entries for key in keys([entry])}

    assert labels(build) == labels(steps)


def test_a_pipeline_that_fits_goes_up_as_it_is():
    steps = [job("a"), {"wait": None}, job("b")]
    assert uploads(steps, 3) == [{"steps": steps}]


def test_the_build_lists_the_steps_in_their_order():
    steps = [group("g", job("a"), job("b")), *(job(f"j{n}") for n in range(10))]
    batches = uploads(steps, 4)
    assert len(batches) == 4
    assert listed(batches) == steps


def test_only_a_step_that_others_need_moves():
    steps = [job("image"), *(job(f"j{n}", depends_on=["image"]) for n in range(6))]
    assert keys(listed(uploads(steps, 3))) == ["j0", "j1", "j2", "j3", "image", "j4", "j5"]


def test_an_ordered_concurrency_group_is_created_in_its_order():
    steps = [job(f"j{n}", concurrency=1, concurrency_group="deploy") for n in range(5)]
    assert [key for batch in uploads(steps, 2) for key in keys(batch["steps"])] == keys(steps)


def test_shards_and_matrix_cells_count():
    """Fault 49."""
    steps = [job(f"j{n}", parallelism=10) for n in range(60)] + [job("m", matrix=list("abcde"))]
    assert [len(batch["steps"]) for batch in uploads(steps, 500)] == [50, 11]


def test_groups_count_and_stay_whole():
    """Fault 50: 495 jobs in 10 groups."""
    sizes = [50] * 5 + [49] * 5
    steps = [group(f"g{g}", *(job(f"j{g}-{n}") for n in range(s))) for g, s in enumerate(sizes)]
    batches = uploads(steps, 500)
    assert len(batches) == 2
    assert listed(batches) == steps


def test_waiting_for_a_split_group_is_waiting_for_each_part():
    big = group("big", *(job(f"j{n}") for n in range(5)), **{"if": "build.tag == null"})
    report = job("report", depends_on=[{"step": "big", "allow_failure": True}])
    build = listed(uploads([big, report], 4))
    parts = [step for step in build if "group" in step]
    assert [(part["key"], part["if"]) for part in parts] == [
        ("big-from-j0", "build.tag == null"),
        ("big", "build.tag == null"),
    ]
    assert sorted(edges(build[1])) == [("big", True), ("big-from-j0", True)]


def test_a_wait_keeps_its_view_of_failure():
    steps = [
        job("a"),
        {"wait": None, "key": "anyway", "continue_on_failure": True},
        job("b"),
        {"wait": None, "key": "strict"},
        job("c", allow_dependency_failure=True),
    ]
    build = {step["key"]: step for step in listed(uploads(steps, 2))}
    assert edges(build["anyway"]) == [("a", True)]
    assert edges(build["strict"]) == [("a", False), ("anyway", False), ("b", False)]
    assert build["c"] == job("c", depends_on=["anyway", "strict"])


def test_steps_without_keys_get_them():
    steps = [{"command": "a"}, "wait", {"command": {"label": "b", "command": "b"}}]
    assert listed(uploads(steps, 2))[0] == {
        "label": "b",
        "command": "b",
        "key": "p-step-3",
        "depends_on": ["p-step-2"],
    }
    assert keys(uploads(steps, 3)[0]["steps"]) == ["p-step-1", "p-step-2", "p-step-3"]


def test_defaults_go_with_each_upload_and_notifications_with_one():
    fields = {"env": {"A": "1"}, "agents": {"queue": "q"}, "notify": ["github_check"]}
    first, second = uploads([job("a"), job("b")], 1, **fields)
    assert first == {**fields, "steps": [job("b")]}
    assert second == {"env": {"A": "1"}, "agents": {"queue": "q"}, "steps": [job("a")]}


def test_steps_that_the_build_has_stay_out_but_are_still_waited_for():
    steps = [group("g", job("old"), job("new")), {"wait": None, "key": "w"}, job("last")]
    [batch] = uploads(steps, 500, present=["g", "old"])
    part, wait, last = batch["steps"]
    assert (part["key"], keys([part])) == ("g-from-new", ["new"])
    assert (wait["depends_on"], last["depends_on"]) == (["old", "g-from-new"], ["w"])


@pytest.mark.parametrize(
    ("steps", "limit", "per_build", "message"),
    [
        ([job("wide", parallelism=6)], 5, 4000, '"wide" makes 6 jobs; one upload takes 5'),
        ([group("g", job("wide", parallelism=5))], 5, 4000, "makes 6 jobs, with its group"),
        ([group("g", job("a"), job("b"))], 2, 3, "4 jobs, with each part of a split group"),
        ([job(f"j{n}") for n in range(501)], 1, 4000, "501 uploads; a build takes 500"),
    ],
)
def test_what_no_split_can_fit_is_refused(steps, limit, per_build, message):
    with pytest.raises(PipegenError, match=message):
        uploads(steps, limit, per_build=per_build)
