"""`pipegen review`."""

import re

import pytest

from pipegen.inventory.collection import suite

JOBS = "jobs: {unit: {timeout_in_minutes: 5, commands: [pytest tests]}}"
PULL_REQUEST = {"BRANCH": "topic", "PULL_REQUEST": "7", "PULL_REQUEST_BASE_BRANCH": "release"}


@pytest.fixture
def change(project):
    """A branch whose base has a job and two tests."""
    project.jobs(JOBS)
    project.write("tests/test_a.py", "def test_a(): pass\ndef test_b(): pass")
    project.run("lock").ok()
    project.commit()
    project.git("checkout", "-qb", "topic")
    return project


def edit(project, old, new, lock=True):
    project.jobs(JOBS.replace(old, new))
    if lock:
        project.run("lock").ok()
    project.commit()


def test_it_posts_the_findings_and_the_diff_and_a_retry_replaces_them(change, this_build):
    edit(change, "tests]", "tests --deselect tests/test_a.py::test_b || true]", lock=False)
    for _ in range(2):
        result = change.run("review")
        assert (result.status, result.stdout) == (1, "")
    assert result.findings == change.run("check").findings
    [posted] = this_build.annotations_by_context.values()
    assert (posted["style"], posted["body"]) == ("error", change.run("review", "--dry-run").stdout)
    for text in ("check failed with", "`masked-failure`", "`lock-drift`", "test_a.py::test_b"):
        assert text in posted["body"]
    assert posted["body"].count("lock-drift") == 1
    assert "the merge base with main" in posted["body"]


@pytest.mark.parametrize(
    ("old", "new", "style"),
    [("", "", "success"), ("5", "6", "info"), ("tests]", "tests -k test_b]", "warning")],
)
def test_a_lost_test_stands_out_though_the_check_passes(change, this_build, old, new, style):
    edit(change, old, new)
    change.run("review").ok()
    assert [each["style"] for each in this_build.annotations_by_context.values()] == [style]


def test_warnings_fail_only_a_strict_review(change):
    edit(change, "timeout_in_minutes: 5, ", "")
    assert "passed with 1 warning" in change.run("review", "--dry-run").ok().stdout
    assert change.run("review", "--dry-run", "--strict").status == 1


def test_the_base_is_where_the_branch_left_the_pull_requests_target(change, monkeypatch):
    edit(change, "5", "6")
    change.git("checkout", "-qb", "release")
    edit(change, "5", "7")
    change.git("checkout", "-q", "topic")
    edit(change, "5", "8")
    for name, value in PULL_REQUEST.items():
        monkeypatch.setenv(f"BUILDKITE_{name}", value)
    assert "timeout_in_minutes: 6 -> 8" in change.run("review", "--dry-run").ok().stdout
    assert "5 -> 8" in change.run("review", "--dry-run", "--base=main").ok().stdout


def test_without_a_diff_it_says_why_and_exits_as_check_does(change):
    said = change.run("review", "--dry-run", "--base=nowhere").ok().stdout
    assert 'there is no diff: this clone has no branch "nowhere"' in said
    edit(change, "commands", "comands", lock=False)
    broken = change.run("review", "--dry-run")
    assert broken.status == 1
    assert "`platforms/jobs/jobs.yml:1` unknown field" in broken.stdout
    edit(change, "", "")
    mended = change.run("review", "--dry-run", "--base=HEAD^").ok()
    assert "there is no diff" in mended.stdout
    assert "comands" in mended.stdout


def test_the_change_that_adds_the_project(folder):
    folder.commit()
    folder.git("checkout", "-qb", "topic")
    folder.run("init", "--platform=amd").ok()
    folder.commit()
    assert "**Added** unit" in folder.run("review", "--dry-run").ok().stdout


def test_a_review_that_cannot_be_posted_is_printed(change):
    result = change.spawn("review", env={"PATH": "/usr/bin:/bin"}).ok()
    assert "printed and not posted" in result.stderr
    assert result.stdout.startswith("### pipegen check passed")


def test_a_huge_review_fits_and_users_text_stays_text(change):
    job = "{{commands: ['pytest {0} || true'], label: '<img src=x> {0}', timeout_in_minutes: 5}}"
    jobs = (f"  '<b>{n}{'é' * 400}': {job.format(str(n) + 'x' * 4000)}\n" for n in range(130))
    change.jobs("defaults: {platforms: amd, levels: ready}\njobs:\n" + "".join(jobs))
    said = change.run("review", "--dry-run").stdout
    assert len(said.encode()) < 1 << 20
    assert "more.** Run `pipegen check` to see everything." in said
    assert "<" not in re.sub(r"(`+).*?\1", "", said, flags=re.DOTALL)


def test_check_and_diff_read_the_tests_once(change, monkeypatch):
    change.append("platforms/pipegen.yml", "tests: {}\n")
    change.write("tests/test_a.py", "def test_a(): pass")
    edit(change, "5", "6")
    read, collect = [], suite.Suite._collect

    def recording(self, path, config):
        read.append((self.tree.tree.commit, path))
        return collect(self, path, config)

    monkeypatch.setattr(suite.Suite, "_collect", recording)
    assert "test_a.py::test_b" in change.run("review", "--dry-run").ok().stdout
    assert read.count((None, "tests/test_a.py")) == 1


def test_its_diff_is_that_of_the_diff_command(change):
    change.write("tests/test_old.py", "import pytest\n@pytest.mark.skip\ndef test_old(): pass")
    change.commit()
    change.write("tests/test_a.py", "def test_a(): pass\ndef test_c(): assert 1")
    change.commit()
    diff = change.run("diff", "HEAD^", "--format=markdown").ok().stdout.partition("\n")[2]
    assert "test_c" in diff
    said = change.run("review", "--dry-run", "--base=HEAD^").ok().stdout
    assert said.partition("and this change\n")[2] == diff
