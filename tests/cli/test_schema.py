import json

import jsonschema
import pytest
import yaml

from tests.support.paths import REPOSITORY


@pytest.fixture
def validators(folder):
    schemas = folder.run("schema").ok().json
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)
    return {kind: jsonschema.Draft202012Validator(schema) for kind, schema in schemas.items()}


@pytest.mark.parametrize(
    "root", [REPOSITORY, REPOSITORY / "pipegen/starter"], ids=["example", "init"]
)
def test_editors_accept_the_bundled_catalogues(validators, root):
    files = sorted((root / "platforms").rglob("*.yml"))
    assert files
    for file in files:
        is_job_file = file.parent.name == "jobs"
        kind = "jobs" if is_job_file else "settings" if file.stem == "pipegen" else "platform"
        validators[kind].validate(yaml.safe_load(file.read_bytes()))


@pytest.mark.parametrize(
    ("job", "valid"),
    [
        ({"command": "make", "gpus": "${{ 2 }}", "levels": "ready", "env": {"A": 1}}, True),
        ({"platforms": {"amd": None, "npu": {"unsupported": "why"}}}, True),
        ({"extends": "base", "variants": [3.11, "a"], "env": {"A": "${{ inherited }}"}}, True),
        ({"variants": {"a": {"gpu": 2}}}, False),
        ({"timeout_minutes": 5}, False),
        ({"gpus": "two"}, False),
        ({"retry": {"automatic": [{"exit_status": -1, "limit": 2}], "manual": False}}, True),
        ({"retry": {"automatc": True}}, False),
        ({"retry": {"automatic": [{"limt": 2}]}}, False),
        ({"retry": {"manual": {"alowed": False}}}, False),
        ({"platforms": {"amd": {"docker": {"shm": "1g"}}}}, False),
    ],
)
def test_editors_catch_typos(validators, job, valid):
    assert validators["jobs"].is_valid({"jobs": {"a": job}}) is valid


def test_a_projects_names_are_offered_but_not_required(project):
    project.write("templates/runners/slurm.yml.j2", "")
    project.jobs("jobs: {a: {typo: 1}}")
    schema = project.run("schema", "jobs").ok().json

    def offered(field):
        shape = schema["$defs"]["JobDefinition"]["properties"][field]
        return json.dumps(shape)

    assert '"shell", "slurm"]' in offered("runner")
    assert '{"enum": ["mi300", "l4"]}' in offered("hardware")
    assert '{"enum": ["ready", "merge"]}' in offered("levels") and '"merge": {' in offered("levels")
    assert '{"enum": ["amd", "cuda"]}' in offered("platforms")
    job = {"runner": "new", "hardware": None, "levels": ["weekly"], "platforms": {"amd": None}}
    jsonschema.validate({"jobs": {"a": job}}, schema)


def test_every_field_has_a_description(validators):
    for validator in validators.values():
        for model in [validator.schema, *validator.schema["$defs"].values()]:
            for name, field in model.get("properties", {}).items():
                assert field.get("description"), name


def test_schemas_can_be_written_to_a_folder(folder):
    folder.run("schema", "-o", "out").ok()
    assert folder.read("out/jobs.json") == folder.run("schema", "jobs").ok().stdout
