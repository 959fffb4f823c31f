"""The real agent reads what pipegen renders, with secrets and parse warnings rejected."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pipegen
from pipegen.buildkite.emit import inline_json
from pipegen.buildkite.interpolation import escape
from pipegen.catalog.expressions import literal
from tests.support.job_runner import uploaded
from tests.support.paths import REPOSITORY
from tests.support.strategies import awkward_text
from tests.support.workspace import Workspace, flatten

UPLOAD_VARIABLES = {"A": "expanded at upload", "BUILDKITE_COMMIT": "0f3c9e1"}


def keys(document):
    return [step.get("key") for step in flatten(document["steps"]) if isinstance(step, dict)]


def assert_accepted(real_agent, pipelines):
    assert pipelines
    for pipeline in pipelines:
        [sent] = real_agent.dry_run(pipeline.to_yaml(), **UPLOAD_VARIABLES)
        assert keys(sent) == keys(uploaded(json.loads(pipeline.to_json()), UPLOAD_VARIABLES))


def test_the_example(real_agent):
    assert_accepted(real_agent, pipegen.load(REPOSITORY).pipelines())


def test_the_starter(real_agent, folder):
    folder.run("init", "--gate", "--pipegen", "https://git.example.invalid/pipegen.git").ok()
    assert_accepted(real_agent, pipegen.load(folder.path).pipelines())
    entry_files = list(folder.path.glob(".buildkite/*.yml"))
    assert entry_files
    for file in entry_files:
        assert real_agent.dry_run(file.read_text())[0]["steps"]


def test_the_imported_corpus(real_agent, shared, tmp_path):
    files = sorted([*shared.glob("omni/*.y*ml"), *shared.glob("corpus/*/*.y*ml")])
    assert len(files) == 30
    for index, file in enumerate(files):
        folder = Workspace(tmp_path / str(index))
        folder.run("import", file, "--platform=cuda", "--level=ready").ok()
        assert_accepted(real_agent, pipegen.load(folder.path).pipelines())


@pytest.mark.parametrize("form", ["yaml", "json"])
@settings(max_examples=15)
@given(texts=st.lists(awkward_text.filter(str.strip), min_size=25, max_size=25))
@example(texts=["$A", "${A}", "$$A", "\\$A", "\\\\$A", "${A#x}", "1e3", "08", "2026-1-2", "🚀"])
def test_odd_text_arrives_as_the_catalogue_meant_it(real_agent, project, form, texts):
    jobs = {
        f"j{number}": {
            "label": literal(text),
            "commands": [literal(text), "true"],
            "env": {"V": literal(escape(text))},
            "plugins": [{"own#v1": {"option": literal(escape(text))}}],
        }
        for number, text in enumerate(texts)
    }
    project.jobs(f"jobs: {inline_json(jobs)}".encode())
    rendered = project.run("render", "amd", "--level=ready", "--format", form).ok().stdout
    [document] = real_agent.dry_run(rendered, **UPLOAD_VARIABLES)
    for text, step in zip(texts, document["steps"], strict=True):
        [plugin] = step["plugins"][0].values()
        assert (step["label"], step["env"]["V"], plugin["option"]) == (text, text, text)
        assert step["command"] == f"{text}\ntrue"
