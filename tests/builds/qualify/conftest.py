import json

import pytest


@pytest.fixture
def qualify(project):
    """Saves builds as files, and holds them against a level of amd that has one job, `a`."""
    project.jobs("jobs: {a: {commands: [pytest], timeout_in_minutes: 15, artifact_paths: [out/*]}}")

    def run(*builds, level="ready", options=(), form="json"):
        files = [f"{index}.json" for index in range(len(builds))]
        for file, build in zip(files, builds, strict=True):
            project.write(file, json.dumps(build))
        return project.run("qualify", "amd", "--level", level, "--format", form, *options, *files)

    return run
