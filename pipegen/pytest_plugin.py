"""Fixtures for contract tests. See docs/reference/api.md.

pytest imports this in every run, so the rest of pipegen is imported only once a test asks for it.
"""

from __future__ import annotations

from collections.abc import Iterable

import pytest

import pipegen

_FIXTURE = "pipegen_pipeline"
_FILTERS = ("platform", "level")
_PROJECT: pytest.StashKey[pipegen.Project] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("pipegen_root", "the folder of the pipegen project, relative to pytest's rootdir")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"pipegen(platform=..., level=...): limit {_FIXTURE} to a name or a list of them"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if _FIXTURE not in metafunc.fixturenames:
        return
    try:
        project = _project(metafunc.config)
        pipelines = list(project.pipelines())
        for marker in metafunc.definition.iter_markers("pipegen"):
            pipelines = _matching_marker(pipelines, marker, project)
        if not pipelines:
            raise ValueError("there is no pipeline for this test to run on")
    except (pipegen.PipegenError, ValueError) as error:
        # An error during collection would stop the run's other tests too.
        metafunc.parametrize(_FIXTURE, [error], ids=["error"], indirect=True)
    else:
        metafunc.parametrize(_FIXTURE, pipelines, ids=[p.name for p in pipelines], indirect=True)


@pytest.fixture(scope="session")
def pipegen_project(pytestconfig: pytest.Config) -> pipegen.Project:
    """The pipegen project, loaded once."""
    try:
        return _project(pytestconfig)
    except pipegen.PipegenError as error:
        findings = str(error)
    pytest.fail(findings, pytrace=False)


@pytest.fixture
def pipegen_pipeline(request: pytest.FixtureRequest) -> pipegen.Pipeline:
    """Each pipeline of the pipegen project in turn."""
    if not isinstance(request.param, pipegen.Pipeline):
        pytest.fail(str(request.param), pytrace=False)
    return request.param


def _project(config: pytest.Config) -> pipegen.Project:
    if _PROJECT not in config.stash:
        config.stash[_PROJECT] = pipegen.load(config.rootpath / config.getini("pipegen_root"))
    return config.stash[_PROJECT]


def _matching_marker(
    pipelines: list[pipegen.Pipeline], marker: pytest.Mark, project: pipegen.Project
) -> list[pipegen.Pipeline]:
    if marker.args or not marker.kwargs.keys() <= set(_FILTERS):
        raise ValueError("the pipegen marker takes platform=... and level=...")
    if "platform" in marker.kwargs:
        platforms = _names("platform", marker.kwargs["platform"], project.platforms)
        pipelines = [pipeline for pipeline in pipelines if pipeline.platform in platforms]
    if "level" in marker.kwargs:
        levels = _names("level", marker.kwargs["level"], project.levels)
        pipelines = [pipeline for pipeline in pipelines if levels.intersection(pipeline.levels)]
    return pipelines


def _names(what: str, given: str | Iterable[str], known: tuple[str, ...]) -> set[str]:
    """A misspelt name must not quietly leave a pipeline untested."""
    names = {name.lower() for name in ([given] if isinstance(given, str) else given)}
    if unknown := sorted(names.difference(known)):
        raise ValueError(f'unknown {what} "{unknown[0]}"; choose from {", ".join(known)}')
    return names
