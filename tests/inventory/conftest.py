import json
from textwrap import dedent

import pytest


class Repo:
    """A project with one job, `j`, for asking what a command selects."""

    def __init__(self, project):
        self.project = project
        self.write = project.write

    def jobs(self, **jobs):
        jobs = {n: {"commands": [job]} if isinstance(job, str) else job for n, job in jobs.items()}
        defaults = {"platforms": ["amd"], "levels": ["ready"], "timeout_in_minutes": 5}
        self.project.jobs(json.dumps({"defaults": defaults, "jobs": jobs}, indent=1))

    def source(self, text, name="tests/test_a.py"):
        self.write(name, "import pytest\n" + dedent(text))

    def selects(self, job):
        """The names of the tests, with `?` after those that are not certain."""
        self.jobs(j=job)
        tests = self.project.run("tests", "--job=j", "--format=json").ok().json
        return " ".join(
            test["id"].partition("::")[2] + "?" * (not test["runs"][0]["certain"]) for test in tests
        )

    def check(self):
        """The findings, without their columns and pipelines."""
        self.project.run("lock").ok()
        self.project.commit()
        return [f.replace(" (in amd/ready)", "") for f in self.project.run("check").findings]


@pytest.fixture
def repo(project):
    return Repo(project)
