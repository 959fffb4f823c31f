"""Jobs from Python: `pipegen.models`, `pipegen.build` and `to_yaml`."""

import enum
from pathlib import Path

import pydantic
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import pipegen
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.reader import read_catalog_file
from pipegen.models import Hardware, JobDefinition, JobFile, Platform, Settings
from pipegen.text.source import decode
from tests.support.paths import REPOSITORY

SETTINGS = Settings(version=1, levels=["ready", "merge"])
AMD = Platform(
    defaults={"hardware": "mi300"},
    hardware={"mi300": Hardware(gpu_counts=[1, 2], queue="amd-${{ gpus }}")},
)


def built(*files, **more):
    return pipegen.build(settings=SETTINGS, platforms={"amd": AMD}, jobs=files, **more)


def one_job(**fields):
    return JobFile(jobs={"a": JobDefinition(**{"commands": ["make"], **fields})})


def hashes(project):
    return {pipeline.name: pipeline.render_hash for pipeline in project.pipelines()}


def test_a_catalogue_from_models_written_to_files_and_selected(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    jobs = JobFile(
        jobs={
            name: JobDefinition(
                levels=["merge"],
                gpus=2,
                timeout_in_minutes=20,
                artifact_paths=["out/*.xml"],
                commands=[f"pytest tests/{name}"],
            )
            for name in ("lora", "speech")
        }
    )
    project = built(jobs)
    assert project.check() == []
    folder.write("platforms/pipegen.yml", SETTINGS.to_yaml())
    folder.write("platforms/amd.yml", AMD.to_yaml())
    folder.jobs(jobs.to_yaml())
    printed = folder.run("render", "amd", "--level=merge").ok().stdout
    assert project.render("amd", "merge").to_yaml() == printed
    assert SETTINGS.to_yaml() == "version: 1\n\nlevels: [ready, merge]\n"
    selected = pipegen.load().select("amd", "merge", files=["app/lora/a.py"])
    assert [(job.name, job.queue) for job in selected.jobs] == [
        ("lora", "amd-2"),
        ("speech", "amd-2"),
    ]


@pytest.mark.parametrize("root", [REPOSITORY, REPOSITORY / "tests/compatibility/0.1.0"])
def test_files_and_their_models_have_the_same_hashes_and_lock(root):
    files = ProjectFiles.read(root)
    data = {name: read_catalog_file(files.source(name), []) for name in files.names("platforms")}
    project = pipegen.build(
        settings=Settings(**data.pop("platforms/pipegen.yml")),
        platforms={Path(n).stem: Platform(**d) for n, d in data.items() if "/jobs/" not in n},
        jobs=[JobFile(**d) for name, d in data.items() if "/jobs/" in name],
        root=root,
    )
    assert hashes(project) == hashes(pipegen.load(root))
    assert project.pipelines()[0].check_lock() == []


TEXTS = st.sampled_from(["08", "1e3", "no", "~", "<<", "a: b", " a\nb ", "./a, b"]) | st.text(
    st.characters(exclude_characters="\0$", exclude_categories=["Cs"]), max_size=8
)
DATA = st.recursive(
    TEXTS | st.integers(-9, 9) | st.booleans() | st.sampled_from([None, 1.5, 1e21]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(TEXTS, st.lists(TEXTS, max_size=3), DATA)
def test_any_text_is_read_back_as_it_was(name, commands, value):
    file = JobFile(jobs={name: JobDefinition(label=name, commands=commands, vars={"v": value})})
    assert JobFile(**read_catalog_file(decode("a.yml", file.to_yaml().encode()), [])) == file


def test_a_list_of_levels_still_replaces_and_a_map_still_merges():
    def levels(own):
        base = JobDefinition(levels={"ready": {}}, commands="make")
        file = JobFile(bases={"b": base}, jobs={"a": JobDefinition(extends="b", levels=own)})
        return list(hashes(built(file)))

    assert levels(["merge"]) == levels(JobDefinition(levels=["merge"]).levels) == ["amd/merge"]
    assert levels({"merge": {}}) == ["amd/ready", "amd/merge"]


def test_job_files_keep_their_order():
    files = [JobFile(jobs={f"j{n}": {"commands": f"make {n}"}}) for n in range(12)]
    names = [job.name for job in built(*files).render("amd", "ready").jobs]
    assert names == [f"j{n}" for n in range(12)]


def test_python_spellings():
    level = enum.Enum("Level", {"MERGE": "merge"}, type=str)
    file = one_job(if_="build.tag != null", levels=[level.MERGE], hardware=None, queue="cpu")
    [job] = built(file).render("amd", "merge").jobs
    assert (job.step["if"], job.hardware, job.queue) == ("build.tag != null", None, "cpu")


def test_a_file_cannot_use_pythons_spelling_of_if(project):
    project.jobs("jobs: {a: {commands: make, if_: 'true'}}")
    assert 'unknown field "if_"' in project.refused()[0]


def test_pydantics_own_methods_keep_expressions():
    hardware = AMD.hardware["mi300"]
    assert Hardware(**hardware.model_dump(exclude_unset=True)) == hardware
    copy = Platform(hardware={"a": hardware.model_copy(update={"queue": "other"})})
    assert yaml.safe_load(copy.to_yaml())["hardware"]["a"]["queue"] == "other"


@pytest.mark.parametrize(
    "fields",
    [
        {"timeout_minutes": 5},
        {"gpus": "two"},
        {"docker": {"shm": "1g"}},
        {"commands": (line for line in ["make"])},
        {"levels": {"ready", "merge"}},
        {"vars": {"folder": [Path("tests")]}},
    ],
)
def test_a_wrong_field_raises_where_it_is_written(fields):
    with pytest.raises(pydantic.ValidationError, match=next(iter(fields))):
        JobDefinition(**fields)


def test_mistakes_between_models_are_findings():
    with pytest.raises(pipegen.PipegenError, match=r'jobs/0.yml:\d+.*did you mean "merge"'):
        built(one_job(levels=["marge"]))
    with pytest.raises(pipegen.PipegenError, match="cannot be the name of a platform"):
        pipegen.build(settings=SETTINGS, platforms={"pipegen": AMD}, jobs=[])


def test_only_a_root_brings_in_templates_and_a_lock(project, monkeypatch):
    monkeypatch.chdir(project.path)
    template = '{% extends "generic.yml.j2" %}{% block extra %}\npriority: 7\n{% endblock %}'
    project.write("templates/amd.yml.j2", template)
    file = one_job(timeout_in_minutes=5)
    assert "priority" not in built(file).render("amd", "ready").job("a").step
    rooted = built(file, root=project.path)
    assert rooted.render("amd", "ready").job("a").step["priority"] == 7
    assert (rooted.platforms, [f.rule for f in rooted.check()]) == (("amd",), ["no-lock"])
