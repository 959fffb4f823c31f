"""What a push to the default branch is compared with."""

import json

import pytest

from tests.selection.support import EVERYTHING, clone, edit, in_build, names, render
from tests.support.fake_api import TOKEN, FakeApi, build, job

BODIES = {
    "GitHub and GitLab": lambda old, new: {"ref": "refs/heads/main", "before": old, "after": new},
    "Bitbucket Cloud": lambda old, new: {
        "push": {
            "changes": [
                {"old": None, "new": {"type": "tag", "name": "main", "target": {"hash": new}}},
                {
                    "old": {"type": "branch", "name": "main", "target": {"hash": old}},
                    "new": {"type": "branch", "name": "main", "target": {"hash": new}},
                },
            ]
        }
    },
    "Bitbucket Server": lambda old, new: {
        "changes": [{"ref": {"id": "refs/heads/main"}, "fromHash": old, "toHash": new}]
    },
}
github = BODIES["GitHub and GitLab"]


@pytest.fixture(autouse=True)
def _on_main(monkeypatch):
    in_build(monkeypatch, BRANCH="main", COMMIT="HEAD")


def push_of_two(origin):
    before = origin.git("rev-parse", "HEAD")
    edit(origin, "src/a.py")
    return before, edit(origin, "docs/a.md")


def set_push_base(origin, value):
    origin.append("platforms/pipegen.yml", "# selection\n")
    text = origin.read("platforms/pipegen.yml").replace("# selection", f"  push_base: {value}")
    origin.write("platforms/pipegen.yml", text)
    return origin.commit()


@pytest.mark.parametrize("provider", BODIES)
def test_a_push_counts_all_of_its_commits(origin, this_build, provider):
    this_build.set_webhook(BODIES[provider](*push_of_two(origin)))
    result = render(clone(origin, "--depth=1"), "--changed")
    assert names(result) == ["image", "src"]
    assert "the commit before the push" in result.stderr


def test_a_webhook_that_proves_nothing_runs_everything(origin, this_build):
    elsewhere = edit(origin, "docs/a.md", branch="other")
    origin.git("checkout", "--quiet", "main")
    before, after = push_of_two(origin)
    for body, reason in [
        (None, "set changes.push_base"),
        ("<html>", "no webhook names"),
        ([1, {"changes": 2}], "no webhook names"),
        (github(before, after) | {"ref": "refs/heads/other"}, "no webhook names"),
        ({"before": before, "after": after, "pull_request": {"id": 1}}, "no webhook names"),
        (github("0" * 40, after), "created main"),
        (github(before, elsewhere), "is not checked out"),
        (github(elsewhere, after), "is not an ancestor"),
        (github("HEAD^", after), "is not an ancestor"),
    ]:
        this_build.set_webhook(body)
        result = render(origin, "--changed")
        assert (names(result), reason in result.stderr) == (EVERYTHING, True), result.stderr


def test_a_commit_that_skipped_its_build_is_no_base(origin, this_build):
    origin.write("src/a.py", "untested")
    this_build.set_webhook(github(origin.commit("Bump [skip ci]"), edit(origin, "docs/a.md")))
    assert names(render(origin, "--changed")) == EVERYTHING


def test_parent_serves_only_where_no_webhook_knows_better(origin, this_build):
    set_push_base(origin, "parent")
    assert "this push edits changes.push_base" in render(origin, "--changed").stderr
    body = github(*push_of_two(origin))
    checkout = clone(origin, "--depth=1")
    assert names(render(checkout, "--changed")) == []
    this_build.set_webhook(body)
    assert names(render(checkout, "--changed")) == ["image", "src"]


def test_last_passed_covers_the_builds_that_were_skipped(origin, monkeypatch):
    passed = set_push_base(origin, "last_passed")
    failed, head = edit(origin, "csrc/k.cu"), push_of_two(origin)[1]
    in_build(monkeypatch, ORGANIZATION_SLUG="acme", PIPELINE_SLUG="ci", BUILD_NUMBER="9")
    with FakeApi(storage=None) as api:
        options = ("--changed", "--api-url", api.url)
        result = render(origin, *options)
        assert (names(result), "BUILDKITE_API_TOKEN" in result.stderr) == (EVERYTHING, True)
        monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
        assert "no earlier push to main has passed" in render(origin, *options).stderr
        ran = job("amd-ready-src")
        api.publish(build(ran, number=3, branch="main", commit=passed))
        api.publish(build(ran, number=4, branch="main", commit=failed, state="failed"))
        api.publish(build(ran, number=5, branch="main", commit=failed, source="schedule"))
        api.publish(build(ran, number=6, branch="main", commit=head))
        assert names(render(origin, *options)) == ["image", "src", "kernels"]


@pytest.mark.parametrize("level", ["merge", "auto"])
def test_last_passed_takes_no_build_that_ran_none_of_these_jobs(origin, monkeypatch, level):
    passed = set_push_base(origin, "last_passed")
    untested = edit(origin, "csrc/k.cu")
    edit(origin, "src/a.py")
    in_build(monkeypatch, ORGANIZATION_SLUG="acme", PIPELINE_SLUG="ci", API_TOKEN=TOKEN)
    others = [job(key) for key in ("upload", "amd-image", "amd-ready-src", "cuda-merge-src")]
    skipped = job("amd-merge-src", start=None, state="broken")
    with FakeApi(storage=None) as api:
        api.publish(build(job("amd-merge-core"), number=3, branch="main", commit=passed))
        api.publish(build(*others, skipped, number=4, branch="main", commit=untested))
        result = render(origin, "--changed", "--api-url", api.url, level=level)
        review = origin.run("review", "--dry-run", "--api-url", api.url)
    assert untested[:12] in review.stdout  # any platform's job will do there
    assert names(result) == ["image", "merge-src", "merge-kernels"]


@pytest.mark.parametrize("option", ["--only=src", "--failed-in=../earlier.json"])
def test_last_passed_takes_no_build_that_was_narrowed(origin, this_build, monkeypatch, option):
    passed = set_push_base(origin, "last_passed")
    narrowed = edit(origin, "csrc/k.cu")
    origin.write("../earlier.json", json.dumps(build(job("amd-ready-src", state="failed"))))
    origin.run("upload", "amd", "--level=ready", option).ok()
    edit(origin, "src/a.py")
    in_build(monkeypatch, ORGANIZATION_SLUG="acme", PIPELINE_SLUG="ci", API_TOKEN=TOKEN)
    in_build(monkeypatch, BUILD_NUMBER="9")
    ran, marks = job("amd-ready-src"), this_build.meta_data
    with FakeApi(storage=None) as api:
        api.publish(build(ran, number=3, branch="main", commit=passed))
        api.publish(build(ran, number=4, branch="main", commit=narrowed, meta_data=marks))
        options = ("--changed", "--api-url", api.url)
        assert names(render(origin, *options)) == ["image", "src", "kernels"]
        same_names = render(origin, *options, "--only=src")
    assert (narrowed if option == "--only=src" else passed)[:12] in same_names.stderr
