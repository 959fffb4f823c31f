from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from pipegen.catalog.files import ProjectFiles
from pipegen.project import LoadedProject
from pipegen.rules.facts.tracked import listed_tree
from pipegen.rules.run import check_project


@pytest.fixture
def lint(folder):
    """The findings about a pipeline, as JSON gives them."""

    def run(content, *options):
        folder.write("pipeline.yml", content)
        return folder.run("lint", "pipeline.yml", "--format=json", *options).json

    return run


@pytest.fixture
def said(lint):
    """The messages of one rule about some steps, given as data."""

    def run(rule, *steps, **top_level):
        text = yaml.safe_dump({**top_level, "steps": list(steps)}, sort_keys=False)
        return [finding["message"] for finding in lint(text.encode()) if finding["rule"] == rule]

    return run


@pytest.fixture
def check(project, monkeypatch):
    """The findings about a project whose jobs run on `amd` at `ready`, unless they say more."""
    monkeypatch.chdir(project.path)
    settings = project.read("platforms/pipegen.yml")

    def run(jobs, more_settings="", tracked=None):
        defaults = "defaults: {platforms: [amd], levels: [ready], timeout_in_minutes: 20}\n"
        project.jobs(defaults + dedent(jobs).removeprefix("\n"))
        project.write("platforms/pipegen.yml", settings + dedent(more_settings).removeprefix("\n"))
        loaded = LoadedProject.load(ProjectFiles.read(Path()))
        return check_project(loaded, loaded.pipelines(), listed_tree(tracked) if tracked else None)

    return run
