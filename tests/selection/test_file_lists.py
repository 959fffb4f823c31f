"""Lists of changed files that other tools wrote."""

import pytest

from tests.selection.support import EVERYTHING, changing, clone, edit, in_build, names, render

MISREAD_ANYWHERE = [
    *(f"docs/a.md{separator}src/gone.py" for separator in (" ", "\t", ",", ";", ":", "|", "\\n")),
    *("docs/a.md gone.py", '["src/a.py"]', "'src/a.py'", " M src/a.py", "src\\a.py", "src/a.py:3"),
    *("\x1b[32msrc/a.py", "{src => docs}/a.py", "s*/a.py", "src", "src/", "/work/src/a.py", "../a"),
    "fatal: bad revision 'main'",
]
MISREAD_IN_A_REPOSITORY = ["b/src/a.py", "a.py", "null", "SRC/a.py", "docs/a.mdsrc/a.py"]


def assert_unknown(workspace, lines):
    for line in lines:
        result = changing(workspace, "docs/a.md", line)
        assert names(result) == EVERYTHING, line
        assert "seems not to have one path a line" in result.stderr, line


def test_a_line_that_is_not_one_path_runs_everything(shop):
    shop.write("src/a.py", "")
    assert_unknown(shop, MISREAD_ANYWHERE)


def test_a_repository_knows_which_paths_it_has_and_had(origin):
    odd = ["docs/a, b [1].md", "old/gone file.py", "top.py"]
    edit(origin, *odd)
    origin.git("rm", "--quiet", *odd[1:])
    origin.commit()
    assert "no job watches old/gone file.py, top.py" in changing(origin, *odd, "csrc/new.cu").stderr
    assert_unknown(origin, MISREAD_IN_A_REPOSITORY)


def test_the_agents_list_is_honoured(origin, monkeypatch):
    edit(origin, "src/a.py", branch="topic")
    listing = origin.write("../list", "csrc/k.cu\n")
    in_build(monkeypatch, BRANCH="topic", CHANGED_FILES_PATH=str(listing))
    assert names(render(origin, "--changed")) == ["image", "kernels"]
    assert names(render(origin, "--base", "main")) == ["image", "src"]
    assert names(render(origin)) == EVERYTHING
    listing.unlink()
    result = render(origin, "--changed")
    assert names(result) == EVERYTHING
    assert "BUILDKITE_CHANGED_FILES_PATH: cannot read" in result.stderr


def test_a_build_adds_the_old_name_of_a_moved_file(origin, monkeypatch):
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("mv", "src/a.py", "docs/a.py")
    origin.commit()
    in_build(monkeypatch, BRANCH="topic", PIPELINE_DEFAULT_BRANCH="main")
    assert names(changing(origin, "docs/a.py")) == ["image", "src"]


@pytest.mark.parametrize(
    "deleted", ["groups: {G: {if: build.tag == null}}\n", "jobs: {pause: {wait: ~}}\n"]
)
def test_what_a_listed_job_file_lost_selects_the_jobs_of_other_files(origin, deleted):
    listed = "platforms/jobs/a.yml"
    origin.jobs(origin.read("platforms/jobs/jobs.yml").replace("[src/],", "[src/], group: G,"))
    origin.write(listed, deleted)
    origin.commit()
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.write(listed, "jobs: {}\n")
    origin.commit()
    expected = ["image", "src"] if "groups" in deleted else EVERYTHING
    assert names(changing(origin, listed)) == expected

    origin.git("branch", "--move", "--force", "main")  # no base has the old file now
    result = changing(origin, listed)
    assert names(result) == EVERYTHING
    assert "git cannot tell what it held before" in result.stderr


def test_a_listed_job_file_selects_its_own_jobs(origin):
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.write("platforms/jobs/more.yml", "jobs: {more: {sources: [more/], commands: [a]}}")
    origin.commit()
    assert names(changing(origin, "platforms/jobs/more.yml")) == ["image", "more"]


def test_a_deleted_file_is_known_before_a_commit_and_in_a_shallow_clone(origin, monkeypatch):
    gone = "src/old folder/a b.py"
    edit(origin, gone)
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("rm", "--quiet", gone)
    assert names(changing(origin, gone)) == ["image", "src"]
    origin.commit()
    in_build(monkeypatch, BRANCH="topic", PIPELINE_DEFAULT_BRANCH="main")
    assert names(changing(clone(origin, "--depth=1"), gone)) == ["image", "src"]


def test_deleting_the_last_python_file_selects_the_job_that_ran_it(origin):
    origin.jobs("jobs: {unit: {sources: [csrc/], commands: [pytest tests]}}")
    origin.git("rm", "--quiet", "*.py")
    edit(origin, "tests/test_a.py")
    origin.git("rm", "--quiet", "tests/test_a.py")
    assert names(changing(origin, "tests/test_a.py")) == ["image", "unit"]
