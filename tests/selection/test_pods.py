"""Selection in a pod of Buildkite's stack, where git has no credentials and may be a stranger."""

import pytest

from tests.selection.support import EVERYTHING, clone, edit, in_build, names, render


@pytest.fixture(autouse=True)
def _in_a_pod(monkeypatch):
    in_build(monkeypatch, BRANCH="topic", PULL_REQUEST="7", KUBERNETES_EXEC="true")


def check_out(checkout, origin):
    """As the pod's checkout container does. Afterwards the remote cannot be reached."""
    checkout.git("fetch", "--quiet", origin.path, "topic")
    checkout.git("checkout", "--quiet", "FETCH_HEAD")
    checkout.git("remote", "set-url", "origin", origin.path / "needs-credentials")
    return checkout


def revert_on_a_branch(origin):
    edit(origin, "src/a.py")
    origin.git("checkout", "--quiet", "-b", "topic")
    origin.git("revert", "--no-edit", "HEAD")


def test_the_pods_own_clone_needs_no_fetch(origin, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        edit(origin, "csrc/k.cu", branch="topic")
        origin.git("revert", "--no-edit", "HEAD")
        edit(origin, "src/a.py")
    origin.git("checkout", "--quiet", "main")
    checkout = check_out(clone(origin), origin)
    result = render(checkout, "--changed")
    assert (names(result), "as this pod cloned it" in result.stderr) == (["image", "src"], True)

    monkeypatch.delenv("BUILDKITE_KUBERNETES_EXEC")
    result = render(checkout, "--changed")
    assert (names(result), "--no-fetch" in result.stderr) == (EVERYTHING, True)


def test_a_clone_that_is_older_than_the_commit_hides_no_revert(origin):
    checkout = clone(origin)
    revert_on_a_branch(origin)
    assert names(render(check_out(checkout, origin), "--changed")) == ["image", "src"]


def test_a_checkout_that_outlives_its_pod_is_not_trusted(origin):
    checkout = clone(origin)
    checkout.git("checkout", "--quiet", "--detach")
    revert_on_a_branch(origin)
    assert names(render(check_out(checkout, origin), "--changed")) == EVERYTHING


def test_only_the_builds_own_checkout_may_belong_to_another_user(origin, monkeypatch):
    checkout = clone(origin)
    edit(origin, "src/a.py", branch="topic")
    check_out(checkout, origin)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("BUILDKITE_BUILD_CHECKOUT_PATH", str(checkout.path))
    assert names(render(checkout, "--changed", "-C", "platforms")) == ["image", "src"]
    assert "rule-not-run" not in checkout.run("check").stderr

    monkeypatch.setenv("BUILDKITE_BUILD_CHECKOUT_PATH", str(checkout.path / "elsewhere"))
    result = render(checkout, "--changed")
    assert (names(result), "safe.directory" in result.stderr) == (EVERYTHING, True)
