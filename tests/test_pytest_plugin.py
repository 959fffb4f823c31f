import re
import subprocess
import sys

TESTS = """
    import pytest

    def test_lock(pipegen_pipeline):
        assert pipegen_pipeline.check_lock() == []

    @pytest.mark.pipegen(platform="AMD", level=["merge"])
    def test_some(pipegen_pipeline, pipegen_project):
        assert pipegen_pipeline.platform in pipegen_project.platforms

    @pytest.mark.pipegen(platform=["amd", "cdua"])
    def test_typo(pipegen_pipeline):
        pass

    def test_unrelated():
        pass
    """


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-v", "--strict-markers"]
    output = subprocess.run(command, cwd=folder.path, capture_output=True, text=True).stdout
    return dict(re.findall(r"^test_ci\.py::(\S+) ([A-Z]+)", output, re.M)), output


def test_one_test_for_each_platform_and_level(project):
    project.jobs("jobs: {a: {commands: [./a.sh]}}")
    project.run("lock").ok()
    project.jobs("jobs: {a: {commands: [./a.sh], platforms: {amd: {gpus: 2}, cuda: }}}")
    (project.path / "ci").mkdir()
    (project.path / "platforms").rename(project.path / "ci/platforms")
    project.write("pytest.ini", "[pytest]\npipegen_root = ci\n")
    project.write("test_ci.py", TESTS)
    outcomes, output = run_pytest(project)
    assert outcomes == {
        "test_lock[amd/ready]": "FAILED",
        "test_lock[amd/merge]": "FAILED",
        "test_lock[cuda/ready]": "PASSED",
        "test_lock[cuda/merge]": "PASSED",
        "test_some[amd/merge]": "PASSED",
        "test_typo[error]": "ERROR",
        "test_unrelated": "PASSED",
    }
    assert "amd/ready: changed a" in output
    assert 'unknown platform "cdua"' in output


def test_a_broken_catalogue_fails_only_the_tests_that_need_it(project):
    project.jobs("jobs: {a: {comands: [./a.sh]}}")
    project.write("test_ci.py", TESTS)
    outcomes, output = run_pytest(project)
    assert outcomes["test_lock[error]"] == "ERROR"
    assert outcomes["test_unrelated"] == "PASSED"
    assert 'did you mean "commands"' in output
