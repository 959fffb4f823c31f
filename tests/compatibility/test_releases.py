"""What a release wrote and ran still opens, with the same hashes.

Each folder here holds the files of one release, and never changes. To add a release, write a
project that uses its new features, and let that release write the lock and `script.out`.
"""

import re
import shlex
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

import pipegen
from pipegen.catalog.timings import read_timings, timings_text
from pipegen.text.source import Source

HERE = Path(__file__).parent
RELEASES = sorted(path.parents[1].name for path in HERE.glob("*/platforms/pipegen.lock"))
LOCK = "platforms/pipegen.lock"

# The lock lines that corrections have moved since each release: docs/reference/upgrading.md.
CORRECTED = {
    "0.1.0": [],
    "4f83a08": [
        f"{kind} {platform}/nightly{job}"
        for platform in ("amd", "cuda")
        for kind, job in (("total", ""), ("job", " counted"), ("job", " sharded"))
    ],
}


@pytest.fixture
def released(release, folder):
    shutil.copytree(HERE / release, folder.path, dirs_exist_ok=True)
    if (folder.path / "tests").is_dir():  # only tracked tests are checked
        folder.commit()
    return folder


@pytest.mark.parametrize("release", RELEASES)
class TestEveryRelease:
    def test_the_project_passes_a_strict_check(self, release, released):
        if CORRECTED[release]:
            released.run("lock").ok()
        released.run("check", "--strict").ok()

    def test_the_old_lock_objects_only_to_corrected_jobs(self, release, released):
        findings = released.run("check").findings
        drift = [re.search(r"error: (\S+): changed (.*); see", finding) for finding in findings]
        assert all(drift), findings
        changed = [f"job {found[1]} {job}" for found in drift for job in found[2].split(", ")]
        assert changed == [line for line in CORRECTED[release] if line.startswith("job ")]

    def test_the_script_prints_the_same(self, release, released):
        done = subprocess.run(
            [sys.executable, "script.py"], cwd=released.path, capture_output=True, text=True
        )
        printed = done.stdout
        if release == "0.1.0":  # only a correction differs: the groups of two levels say which
            both = pipegen.load(released.path).render("amd", "ready", "merge")
            unlabelled = re.sub(r' \((ready|merge)\)"', '"', both.to_json())
            printed = printed.replace(both.render_hash, sha256(unlabelled.encode()).hexdigest())
        assert printed == released.read("script.out"), done.stderr


@pytest.mark.parametrize("release", ["0.1.0"])
class TestLockFormat1:
    def test_a_lock_without_totals_still_holds(self, released):
        released.append("platforms/pipegen.yml", "lock: {totals: false}\n")
        released.write(LOCK, released.read("without-totals.lock"))
        released.run("check", "--strict").ok()

    @pytest.mark.parametrize("lock", [LOCK, "without-totals.lock"])
    def test_an_old_lock_still_notices_a_change(self, released, lock):
        released.write(LOCK, released.read(lock))
        assert "amd/merge: changed publish" in check_after(released, "make wheel", "make sdist")


@pytest.mark.parametrize("release", ["4f83a08"])
class TestLockFormat2:
    def test_a_new_lock_differs_only_in_the_corrected_lines(self, release, released):
        old = released.read(LOCK).splitlines()
        released.run("lock").ok()
        pairs = zip(old, released.read(LOCK).splitlines(), strict=True)
        moved = [re.sub(r" (\w{12}|jobs=.*)$", "", line) for line, new in pairs if line != new]
        assert moved == CORRECTED[release]

    @pytest.mark.parametrize(
        ("old", "new", "expected"),
        [("make wheel", "make sdist", "amd/merge: changed publish"), ("[shared, ", "[", "sources")],
    )
    def test_an_old_lock_still_notices_a_change(self, released, old, new, expected):
        assert expected in check_after(released, old, new)

    def test_the_timings_are_read_whole(self, released):
        text = released.read("platforms/timings.json")
        assert timings_text(read_timings(Source("timings.json", text))) == text
        assert released.steps("amd", "nightly")["amd-nightly-sharded"]["parallelism"] == 2

    def test_the_baseline_excuses_its_test_and_no_other(self, released):
        released.append("tests/lora/check_merge.py", "def test_new(): ...\n")
        [unrun] = [line for line in released.run("check").findings if "[unrun-test]" in line]
        assert "test_new" in unrun

    def test_the_commands_of_a_stored_entry_step_still_work(self, released, monkeypatch):
        step = released.read(".buildkite/entry-amd.yml")
        assert '"--example", "list"' in step  # its trial of a new install
        released.run("--example", "list").ok()
        monkeypatch.setenv("BUILDKITE_BRANCH", "main")
        arguments = shlex.split(re.search(r"'' (upload .*) <<", step)[1])
        assert "key: amd-merge-publish" in released.run(*arguments, "--dry-run").ok().stdout


def check_after(project, old, new):
    """What a failing `check` says after an edit to the job file."""
    name = "platforms/jobs/tests.yml"
    project.write(name, project.read(name).replace(old, new))
    result = project.run("check")
    assert result.status == 1
    return result.stderr
