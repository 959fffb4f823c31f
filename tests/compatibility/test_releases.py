"""What a release wrote and ran still opens, with the same hashes.

Each folder here holds the files of one release, and never changes. To add a release, copy the last
folder, use the new features in it, and let that release write the locks and `script.out`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = sorted(path.parents[1] for path in Path(__file__).parent.glob("*/*/pipegen.lock"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def released(request, folder):
    shutil.copytree(request.param, folder.path, dirs_exist_ok=True)
    return folder


def test_the_project_passes_a_strict_check(released):
    released.run("check", "--strict").ok()


def test_a_lock_without_totals_still_holds(released):
    released.append("platforms/pipegen.yml", "lock: {totals: false}\n")
    released.write("platforms/pipegen.lock", released.read("without-totals.lock"))
    released.run("check", "--strict").ok()


@pytest.mark.parametrize("lock", ["platforms/pipegen.lock", "without-totals.lock"])
def test_an_old_lock_still_notices_a_change(released, lock):
    released.write("platforms/pipegen.lock", released.read(lock))
    jobs = released.read("platforms/jobs/tests.yml")
    released.write("platforms/jobs/tests.yml", jobs.replace("make wheel", "make sdist"))
    result = released.run("check")
    assert result.status == 1
    assert "amd/merge: changed publish" in result.stderr + result.stdout


def test_the_script_prints_the_same(released):
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=released.path, capture_output=True, text=True
    )
    assert done.stdout == released.read("script.out"), done.stderr
