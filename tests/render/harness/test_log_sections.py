"""`log_sections`."""


def test_each_part_gets_a_section_and_a_failure_opens_its_own(any_runner):
    parts = {"before": ["echo b"], "commands": ["echo c; exit 3"], "after": ["echo a"]}
    done = any_runner.run(log_sections=True, **parts)
    assert done.lines == ["--- before", "b", "--- commands", "c", "^^^ +++", "--- after", "a"]
    assert done.returncode == 3
    assert any_runner.run(**parts).lines == ["b", "c", "a"]


def test_a_plain_job_keeps_its_commands_and_its_tests(project):
    project.jobs("jobs: {a: {log_sections: true, commands: [pytest tests]}}")
    project.write("tests/test_a.py", "def test_a(): pass")
    project.commit()
    assert project.steps()["amd-ready-a"]["commands"] == ["echo '--- commands'", "pytest tests"]
    [test] = project.run("tests", "--format=json").ok().json
    assert test["runs"] and all(run["certain"] for run in test["runs"])
