"""Whatever is selected from whatever catalogue, the pipeline stays sound."""

import json
from dataclasses import replace
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite import graph
from pipegen.buildkite.steps import walk
from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.selection.model import Change, Request
from pipegen.selection.selector import choose

FOLDERS = ["a", "b", "c", "d"]
GATES = [
    {"wait": None},
    {"wait": None, "continue_on_failure": True},
    {"block": "go"},
    {"input": "x"},
]


@st.composite
def projects(draw):
    jobs, groups, earlier = {}, {}, []
    setup_steps = st.sampled_from([*GATES, *[{"queue": "cpu", "commands": ["build"]}] * 4])
    setup = {
        f"s{index}": step for index, step in enumerate(draw(st.lists(setup_steps, max_size=2)))
    }

    def maybe_edges():
        if not earlier or draw(st.integers(0, 2)):
            return {}
        return {"depends_on": draw(st.lists(st.sampled_from(earlier), max_size=2, unique=True))}

    def step(fields):
        name = f"j{len(jobs)}"
        if jobs and draw(st.integers(0, 5)) == 0:
            own = draw(st.sampled_from(GATES))
        else:
            command = draw(st.sampled_from([name, name, "${{ level }}"]))
            own = {"commands": [command], "sources": [draw(st.sampled_from(FOLDERS))]}
            if draw(st.integers(0, 3)) == 0:
                own["setup"] = [step for step in setup if draw(st.booleans())]
        jobs[name] = own | fields | maybe_edges()
        earlier.append(name)

    for index in range(draw(st.integers(1, 6))):
        if draw(st.booleans()):
            step({})
            continue
        groups[name := f"g{index}"] = maybe_edges()
        for _ in range(draw(st.integers(1, 3))):
            step({"group": name})
        earlier.append(name)
    changes = {"unselected": draw(st.sampled_from(["drop", "block"]))}
    files = {
        "pipegen": {"version": 1, "levels": ["one", "two"], "changes": changes},
        "amd": {"defaults": {"queue": "gpu"}, "hardware": {}, "setup": setup},
        "jobs/jobs": {"groups": groups, "jobs": jobs},
    }
    contents = {f"platforms/{name}.yml": json.dumps(data).encode() for name, data in files.items()}
    return LoadedProject.load(ProjectFiles(Path(), contents))


def waits_for(document):
    """For each step's key, the keys of all that must end before it, however indirectly."""
    steps = list(walk(document))
    keys, direct = {step.path: step.key for step in steps}, graph.Graph.of_steps(steps).ends_after

    def before(path):
        found = list(direct[path])
        for other in found:
            found += [more for more in direct[other] if more not in found]
        return {keys[other] for other in found}

    return {step.key: before(step.path) for step in steps if step.kind != "group"}


@settings(max_examples=120)
@given(
    projects(),
    st.lists(st.sampled_from([*FOLDERS, "z"]), min_size=1, max_size=2),
    st.sampled_from([("one",), ("one", "two")]),
    st.booleans(),
    st.booleans(),
)
def test_no_selection_dangles_or_leaves_an_empty_group(project, files, levels, dedupe, setup):
    request = Request("amd", levels, change=Change(tuple(files)), dedupe=dedupe, setup=setup)
    choice = choose(project, request)
    steps = list(walk(choice.pipeline.document))
    keys = {step.key for step in steps}
    assert all(edge.key in keys for step in steps for edge in step.edges)
    assert all(step.fields["steps"] for step in steps if step.kind == "group")

    after = waits_for(choice.pipeline.document)
    offers = {key for key in after if key.startswith("offer:")}
    for decision in choice.decisions:
        job = decision.job
        if job.kind == "command":
            assert decision.runs == (job.key in after and not after[job.key] & offers)
            if set(job.spec.sources or ()) & set(files):
                assert decision.runs or decision.reason.startswith("it is the same as")

    # Among the steps that are left, no order is lost.
    if not dedupe:
        whole = waits_for(choose(project, replace(request, change=None)).pipeline.document)
        for key in whole.keys() & after.keys():
            if not after[key] & offers and _is_command(steps, key):
                assert whole[key] & after.keys() <= after[key] | _blocked(after, offers)


def _is_command(steps, key):
    return any(step.key == key and step.kind == "command" for step in steps)


def _blocked(after, offers):
    return {key for key, before in after.items() if before & offers}
