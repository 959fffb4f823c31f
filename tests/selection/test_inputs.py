"""A job runs when its tests change, whatever its `sources` say."""

import pytest

from tests.selection.support import changing, edit, names, render

TEST = "import pytest\n\n@pytest.mark.{}\ndef test_a(): pass\n"


@pytest.fixture
def tested(project):
    project.append("platforms/pipegen.yml", "changes: {ignore: [tests/docs/]}\n")
    project.append("platforms/pipegen.yml", "tests: {mounts: [/work]}\n")
    project.jobs("""
        defaults: {sources: [app/]}
        jobs:
          lora: {commands: [pytest /work/tests/lora]}
          docs: {commands: [pytest tests/docs/test_d.py]}
          slow: {commands: [pytest tests -m slow]}
    """)
    project.write("tests/lora/test_a.py", TEST.format("fast"))
    project.write("tests/docs/test_d.py", TEST.format("fast"))
    project.write("tests/speech/test_s.py", TEST.format("slow"))
    return project


@pytest.mark.parametrize(
    ("file", "content", "selected"),
    [
        ("tests/lora/test_a.py", TEST.format("other"), ["lora"]),
        ("tests/lora/test_new.py", TEST.format("slow"), ["lora", "slow"]),
        ("tests/docs/test_d.py", TEST.format("other"), ["docs"]),
        ("tests/speech/test_s.py", "def broken(", ["slow"]),
        ("tests/conftest.py", "", ["lora", "docs", "slow"]),
    ],
)
def test_a_changed_test_file_selects_the_jobs_that_run_it(tested, file, content, selected):
    tested.commit()
    tested.write(file, content)
    tested.commit()
    assert names(render(tested, "--base", "HEAD~1")) == selected


def test_a_list_outside_git_selects_by_tests_too(tested):
    assert names(changing(tested, "tests/lora/test_a.py")) == ["lora"]


def test_the_bases_mounts_count(tested):
    tested.commit()
    tested.write(
        "platforms/pipegen.yml", tested.read("platforms/pipegen.yml").replace("/work", "/x")
    )
    edit(tested, "tests/lora/test_a.py")
    assert "lora" in names(render(tested, "--base", "HEAD~1"))
