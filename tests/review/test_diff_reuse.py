"""`diff` renders the base only where it can differ. It must never miss a change that way."""

import pytest

from pipegen.catalog.files import ProjectFiles
from pipegen.project import Project
from pipegen.review.diff.reuse import BaseRenderer
from pipegen.review.diff.sides import Side

FILES = {
    "platforms/pipegen.yml": """
        version: 1
        levels: [ready]
        vars: {flag: 1}
        pipeline: {env: {TOP: one}}
        """,
    "platforms/amd.yml": """
        hardware: {gpu: {queue: q, runner: docker, image: i}}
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
        ("{image: {", "{other: {"),
        ("pause: {wait: }", "pause: {wait: , continue_on_failure: true}"),
        ("pause: {wait: }", ""),
        ("priority: 1", "priority: 2"),
    ],
)
def test_the_base_is_what_a_whole_render_gives(folder, old, new):
    sides = []
    for text in (old, new):
        for name, content in FILES.items():
            folder.write(name, content.replace(old, text))
        project = Project.load(ProjectFiles.read(folder.path))
        sides.append(Side("", project.renders(), project))
    base, head = (side.render("amd/ready") for side in sides)
    assert base.to_json() != head.to_json()
    assert BaseRenderer(*sides).render("amd/ready", head).to_json() == base.to_json()
