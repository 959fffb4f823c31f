"""Finding the changed files, in real repositories."""

import socket

import pytest

from pipegen.selection import clone as cloning
from tests.selection.support import EVERYTHING, clone, edit, in_build, names, render
from tests.support.workspace import Workspace


def test_a_stale_copy_of_the_base_is_refreshed(origin, monkeypatch):
    checkout = clone(origin)
    tip = [edit(origin, file) for file in ("src/b.py", "csrc/k.cu", "src/c.py")][-1]
    edit(origin, "docs/a.md", branch="topic")
    checkout.git("fetch", "--quiet", "origin", "topic")
    checkout.git("checkout", "--quiet", "FETCH_HEAD")
    in_build(monkeypatch, BRANCH="topic", PULL_REQUEST="7", PULL_REQUEST_BASE_BRANCH="main")
    assert names(render(checkout, "--changed", "--no-fetch")) == ["image", "src", "kernels"]
    result = render(checkout, "--changed")
    assert result.json == {"steps": []}
    assert f"1 file changed since {tip[:12]}, the merge base with origin/main" in result.stderr


def test_a_shallow_clone_is_deepened(origin):
    edit(origin, "src/a.py", branch="topic")
    edit(origin, "docs/a.md")
    origin.git("checkout", "--quiet", "main")
    edit(origin, "csrc/k.cu")
    checkout = clone(origin, "--depth=1")
    checkout.git("fetch", "--quiet", "--depth=1", "origin", "topic")
    checkout.git("checkout", "--quiet", "FETCH_HEAD")
    result = render(checkout, "--changed", "--pull-request", "--no-fetch")
    assert names(result) == EVERYTHING
    assert "too shallow" in result.stderr
    assert names(render(checkout, "--changed", "--pull-request")) == ["image", "src"]


def test_a_stacked_pull_request_fetches_its_own_base(origin, monkeypatch):
    edit(origin, "csrc/k.cu", branch="feature/base")
    edit(origin, "src/a.py", branch="topic")
    checkout = clone(origin, "--single-branch", "--branch=topic")
    in_build(monkeypatch, BRANCH="topic", PULL_REQUEST="7", PULL_REQUEST_BASE_BRANCH="feature/base")
    assert names(render(checkout, "--changed")) == ["image", "src"]


def test_a_merge_queue_counts_the_entries_ahead_unless_buildkite_says_otherwise(
    origin, monkeypatch
):
    ahead = edit(origin, "csrc/k.cu", branch="gh-readonly-queue/main/pr-2")
    edit(origin, "src/a.py")
    checkout = clone(origin, "--depth=1")
    in_build(monkeypatch, BRANCH="gh-readonly-queue/main/pr-2", MERGE_QUEUE_BASE_COMMIT=ahead)
    assert names(render(checkout, "--changed")) == ["image", "src", "kernels"]
    monkeypatch.setenv("BUILDKITE_GIT_DIFF_BASE", ahead)
    assert names(render(checkout, "--changed")) == ["image", "src"]


def undone_on_a_branch(origin):
    """A checkout that has not seen the commit of main that the branch reverts."""
    checkout = clone(origin)
    edit(origin, "src/a.py")
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("revert", "--no-edit", "HEAD")
    edit(origin, "docs/a.md")
    checkout.git("fetch", "--quiet", origin.path, "topic")
    checkout.git("checkout", "--quiet", "FETCH_HEAD")
    return checkout


@pytest.mark.parametrize("base", ["main", "refs/heads/main", "origin/HEAD", "origin/main~0"])
def test_a_named_base_is_refreshed_however_it_is_spelt(origin, monkeypatch, base):
    checkout = undone_on_a_branch(origin)
    in_build(monkeypatch, BRANCH="topic", GIT_DIFF_BASE=base)
    assert names(render(checkout, "--changed")) == ["image", "src"]


def test_an_old_base_hides_no_revert(origin):
    checkout = undone_on_a_branch(origin)
    assert names(render(checkout, "--changed", "--no-fetch")) == ["image", "src"]
    checkout.git("remote", "set-url", "origin", origin.path / "gone")
    result = render(checkout, "--changed")
    assert names(result) == EVERYTHING
    assert "origin/main (the default branch) may be out of date: cannot fetch" in result.stderr


def test_a_shallow_clone_is_not_trusted_with_an_early_merge_base(origin):
    origin.git("branch", "topic")
    edit(origin, "src/a.py")
    origin.git("checkout", "--quiet", "-b", "long")
    origin.git("revert", "--no-edit", "HEAD")
    for _ in range(3):
        edit(origin, "docs/a.md")
    origin.git("checkout", "--quiet", "topic")
    origin.git("merge", "--quiet", "--no-ff", "--no-edit", "long")
    checkout = clone(origin, "--depth=2", "--no-single-branch")
    assert names(render(checkout, "--base", "origin/main")) == ["image", "src"]


def test_every_merge_base_of_a_criss_cross_counts(origin):
    theirs = edit(origin, "src/a.py", branch="topic")
    origin.git("checkout", "--quiet", "main")
    ours = edit(origin, "csrc/k.cu")
    origin.git("merge", "--quiet", "--no-edit", theirs)
    origin.git("checkout", "--quiet", "topic")
    origin.git("merge", "--quiet", "--no-edit", ours)
    assert names(render(origin, "--changed")) == ["image", "src", "kernels"]


def test_a_hooks_edit_does_not_pass_for_the_change(origin, monkeypatch):
    origin.write("docs/a.md", "stamped by a hook")
    in_build(monkeypatch, BRANCH="main", BUILD_ID="b", GIT_DIFF_BASE="main")
    assert names(render(origin, "--changed")) == EVERYTHING


def test_a_forks_main_counts_all_of_its_commits(origin, monkeypatch):
    checkout = clone(origin)
    edit(checkout, "src/a.py")
    edit(checkout, "docs/a.md")
    in_build(monkeypatch, BRANCH="main", PULL_REQUEST="7", PULL_REQUEST_BASE_BRANCH="main")
    assert names(render(checkout, "--changed")) == ["image", "src"]


@pytest.mark.parametrize("file", ["src/größe.py", "src/two words.py", 'src/"a"\nb.md.py'])
def test_any_name_is_one_path(origin, file):
    edit(origin, "docs/a.md", file, branch="topic")
    result = render(origin, "--changed")
    assert names(result) == ["image", "src"]
    assert "2 files changed" in result.stderr


def test_a_moved_file_counts_under_both_names(origin):
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("mv", "src/a.py", "docs/a.py")
    origin.git("rm", "--quiet", "csrc/k.cu")
    origin.commit()
    assert names(render(origin, "--base", "main")) == ["image", "src", "kernels"]


def test_uncommitted_edits_count_and_the_index_is_left_alone(origin):
    checkout = clone(origin)
    checkout.write("src/a.py", "edited\n")
    checkout.write("csrc/k.cu", checkout.read("csrc/k.cu"))
    index = (checkout.path / ".git/index").read_bytes()
    assert names(render(checkout, "--changed")) == ["image", "src"]
    assert (checkout.path / ".git/index").read_bytes() == index


def test_a_project_below_the_top_sees_paths_from_the_top(origin):
    (origin.path / ".buildkite").mkdir()
    origin.git("mv", "platforms", ".buildkite")
    origin.commit()
    edit(origin, "src/a.py", branch="topic")
    assert names(render(Workspace(origin.path / "csrc"), "--changed")) == ["image", "src"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--base", "tpyo"], 'no branch "tpyo"'),
        (["--base=--output=x"], 'no branch "--output=x"'),
        (["--base", ""], "is not a commit"),
        (["--base", "0" * 40], "is not a commit"),
        (["--base", "HEAD"], "no file changed"),
        (["--changed", "--branch", "main"], "no webhook names the commit before this push"),
        (["--changed", "--tag", "v1"], "a tag has no base"),
    ],
)
def test_without_a_base_everything_runs(origin, options, reason):
    result = render(origin, *options)
    assert names(result) == EVERYTHING
    assert reason in result.stderr


def test_outside_a_repository_everything_runs(shop, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(shop.path.parent))
    result = render(shop, "--changed")
    assert names(result) == EVERYTHING
    assert "the changed files are unknown" in result.stderr


def test_a_remote_that_never_answers_is_given_up(origin, monkeypatch):
    checkout = clone(origin)
    edit(checkout, "src/a.py", branch="topic")
    monkeypatch.setattr(cloning, "FETCH_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        checkout.git("remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/a")
        result = render(checkout, "--changed")
    assert names(result) == EVERYTHING
    assert "git fetch took more than 1 s" in result.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "selected"),
    [
        ("jobs/jobs.yml", "test kernels", "test more", ["image", "kernels"]),
        ("jobs/jobs.yml", "  core:", "  renamed:", ["image", "renamed"]),
        ("jobs/jobs.yml", "jobs:", "# a comment\njobs:", []),
        ("jobs/jobs.yml", "if: a", "if: b", ["image", "src"]),
        ("jobs/jobs.yml", "[csrc/]", "[docs/]", ["image", "kernels"]),
        (
            "jobs/jobs.yml",
            "  core:",
            "  pause: {wait: null}\n  core:",
            ["image", "src", "kernels", "pause", "core"],
        ),
        ("amd.yml", "[build]", "[build again]", EVERYTHING),
        ("amd.yml", "setup:", "pipeline: {env: {A: b}}\nsetup:", EVERYTHING),
        ("cuda.yml", "queue: l4", "queue: other", []),
    ],
)
def test_a_changed_definition_selects_its_job(origin, file, old, new, selected):
    text = origin.read("platforms/jobs/jobs.yml").replace("[src/],", "[src/], group: G,")
    origin.jobs(text + "groups:\n  G:\n    if: a\n")
    origin.commit()
    origin.write(f"platforms/{file}", origin.read(f"platforms/{file}").replace(old, new))
    origin.commit()
    assert names(render(origin, "--base", "HEAD~1")) == selected


def test_an_edited_job_runs_beside_what_other_files_select(origin):
    origin.jobs(origin.read("platforms/jobs/jobs.yml").replace("test core", "test more"))
    edit(origin, "src/a.py", branch="topic")
    assert names(render(origin, "--changed")) == ["image", "src", "core"]


def test_a_base_that_does_not_load_runs_everything(origin):
    broken = origin.write("platforms/jobs/broken.yml", "jobs: [")
    origin.commit()
    broken.unlink()
    origin.commit()
    result = render(origin, "--base", "HEAD~1")
    assert names(result) == EVERYTHING
    assert "does not load" in result.stderr
