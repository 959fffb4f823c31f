"""`diff` renders the base only where it can differ. It must never miss a change that way."""

import pytest

from pipegen.catalog.files import ProjectFiles
from pipegen.plan.memo import JobMemo
from pipegen.project import LoadedProject
from pipegen.review.diff.sides import Side, render_base

FILES = {
    "platforms/pipegen.yml": """
        version: 1
        levels: [ready]
        vars: {flag: 1}
        pipeline: {env: {TOP: one}}
        """,
    "platforms/amd.yml": """
        hardware: {gpu: {gpu_counts: [1, 2], queue: q, runner: docker, image: "i${{ gpus }}"}}
        defaults: {hardware: gpu}
        setup: {image: {queue: cpu, commands: [build]}}
        """,
    "platforms/jobs/jobs.yml": """
        groups: {G: {label: One}}
        jobs:
          a: {commands: [a], group: G, env: {A: x, B: y}, plugins: [{cache#v1: {on: 1}}]}
          pause: {wait: }
          b: {commands: [b], plugins: [{cache#v1: {on: "${{ vars.flag }}"}}]}
          c: {commands: [c], key: see}
          d: {commands: [d], depends_on: [c]}
        """,
    "templates/amd.yml.j2": """
        {% extends "pipegen/amd.yml.j2" %}
        {% block extra %}priority: 1{% endblock %}
        """,
}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{on: 1}", "{on: true}"),
        ("flag: 1", "flag: true"),
        ("A: x, B: y", "B: y, A: x"),
        ("TOP: one", "OTHER: one"),
        ("label: One", "label: Two"),
        ("key: see", "key: sea"),
        ("queue: q", "queue: r"),
        ("gpu_counts: [1, 2]", "gpu_counts: [2]"),
        ("{hardware: gpu}", "{hardware: gpu, env: {D: d}}"),
        ("{image: {", "{other: {"),
        ("pause: {wait: }", "pause: {wait: , continue_on_failure: true}"),
        ("pause: {wait: }", ""),
        ("priority: 1", "priority: 2"),
    ],
)
def test_the_base_is_what_a_whole_render_gives(folder, old, new):
    memo, sides = JobMemo(), []
    for text in (new, old):
        for name, content in FILES.items():
            folder.write(name, content.replace(old, text))
        project = LoadedProject.load(ProjectFiles.read(folder.path), memo=memo)
        sides.append(Side("", project.renders(), project))
    head, base = sides
    whole = LoadedProject.load(ProjectFiles.read(folder.path)).render("amd", ["ready"]).to_json()
    after = head.render("amd/ready")
    assert after.to_json() != whole
    assert render_base(base, head, "amd/ready", after).to_json() == whole


def test_an_error_of_the_base_points_at_the_base(project):
    project.jobs("jobs: {a: {commands: [a], depends_on: [b]}, b: {commands: [b], depends_on: [a]}}")
    broken = project.commit()
    project.jobs("jobs: {a: {commands: [a], depends_on: [b]}, b: {commands: [b]}}")
    result = project.run("diff")
    assert (result.status, result.stdout) == (1, "")
    assert {finding[:12] for finding in result.findings} == {broken[:12]}
