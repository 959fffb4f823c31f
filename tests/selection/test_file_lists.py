"""Lists of changed files that other tools wrote."""

from tests.selection.support import EVERYTHING, changing, edit, in_build, names, render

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
    assert names(changing(origin, *odd, "csrc/new.cu")) == ["image", "kernels"]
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
    in_build(monkeypatch, BRANCH="topic")
    assert names(changing(origin, "docs/a.py")) == ["image", "src"]
