"""`diff` names every test that an edit stops from running. Real pytest says which those are."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from pipegen.inventory.collection.python import modules
from tests.review.edits import HARMLESS, LOSSES, Edit
from tests.support.workspace import Workspace


@pytest.fixture(scope="module")
def really_lost(tmp_path_factory):
    """For each edit, the tests that passed before it and do not after it."""
    jobs = []
    for edit in LOSSES.values():
        for is_new in (False, True):
            files, command, env = edit.side(is_new)
            folder = Workspace(tmp_path_factory.mktemp("run"))
            for name, text in {"pytest.ini": "", **files}.items():
                folder.write(name, text)
            jobs.append((str(folder.path), command, env))
    runner = [sys.executable, Path(__file__).with_name("real_runs.py")]
    done = subprocess.run(
        runner, input=json.dumps(jobs), capture_output=True, text=True, check=True
    )
    passed = [set(json.loads(line)) for line in done.stdout.splitlines()]
    return dict(zip(LOSSES, zip(passed[::2], passed[1::2], strict=True), strict=True))


def apply(folder, edit, gpus=(1, 1)):
    folder.write("platforms/pipegen.yml", "version: 1\nlevels: [ready]\n")
    folder.write("platforms/amd.yml", "hardware: {g: {queue: q, gpu_counts: [1, 2, 4]}}")
    for is_new in (False, True):
        files, command, env = edit.side(is_new)
        for name, text in files.items():
            folder.write(name, text)
        job = {"commands": [command], "env": env, "hardware": "g", "gpus": gpus[is_new]}
        folder.jobs(json.dumps({"jobs": {"a": job}}))
        if not is_new:
            folder.commit()


def losses(folder):
    """Each test that is or may be lost, with the reason."""
    changes = folder.run("diff", "--format=json").ok().json["tests"]
    lost = (change for change in changes if change["kind"] not in ("gained", "new-unrun"))
    return {
        test["old_id"] or test["id"]: test["reason"] or c["kind"]
        for c in lost
        for test in c["tests"]
    }


@pytest.mark.parametrize("name", LOSSES)
def test_an_edit_that_stops_a_test_is_never_silent(folder, really_lost, name):
    before, after = really_lost[name]
    stopped = {test.partition("[")[0] for test in before - after}
    if "second" in after:  # it has the id of the first test, so it says that it ran
        stopped = {"t/test_a.py::test_x"}
    assert stopped
    apply(folder, LOSSES[name])
    said = losses(folder)
    assert stopped <= said.keys()
    assert all(LOSSES[name].cause in said[test] for test in stopped)
    if not (LOSSES[name].conftest or LOSSES[name].files):
        assert said.keys() <= stopped


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_is_no_loss(folder, name):
    apply(folder, HARMLESS[name])
    assert losses(folder) == {}


@pytest.mark.parametrize(
    ("needed", "gpus", "is_lost"),
    [("2", (2, 1), True), ("«2→4»", (2, 2), True), ("«2→4»", (4, 4), False), ("2", (4, 2), False)],
)
def test_a_test_that_needs_more_gpus_than_its_job_has_may_be_lost(folder, needed, gpus, is_lost):
    mark = f"@pytest.mark.skipif(torch.cuda.device_count() < {needed}, reason='')"
    apply(folder, Edit(f"import torch\n{mark}\ndef test_x(): ..."), gpus)
    assert ["GPUs" in reason for reason in losses(folder).values()] == [True] * is_lost


def test_an_edit_to_the_settings_of_another_runner_is_a_possible_loss(folder):
    apply(folder, Edit(command="tox", files={"tox.ini": "[testenv]\ncommands = pytest t «→-k a»"}))
    assert "amd/ready may no longer run 2 tests in t" in folder.run("diff").ok().stdout
    assert "tox.ini changed" in losses(folder)["t/test_a.py::test_x"]


def test_a_test_that_moves_behind_an_unread_command_may_be_lost(folder):
    apply(folder, Edit(command="find t -maxdepth 1 -name 'test_*.py' | xargs pytest"))
    (folder.path / "t/sub").mkdir()
    folder.git("mv", "t/test_a.py", "t/sub")
    assert "it moved" in losses(folder)["t/test_a.py::test_x"]


def test_a_deleted_file_that_a_glob_made_a_case_of(folder):
    cases = "@pytest.mark.parametrize('a', glob.glob('t/cases/*'))"
    apply(folder, Edit(f"import glob\n{cases}\ndef test_x(a): ...", files={"t/cases/1.json": ""}))
    folder.git("rm", "t/cases/1.json")
    assert "t/cases/1.json changed" in losses(folder)["t/test_a.py::test_x"]


USES_HELPER = "from helpers import a\ndef test_x(): a()"


@pytest.mark.parametrize(
    ("edit", "read"),
    [
        (Edit(files={"app/a.py": "«1→2»"}), set()),
        (Edit("def test_x(): assert «1→2»"), {"test_x"}),
        (Edit(USES_HELPER, helpers="def a(): return «1→2»"), {"test_x"}),
        (Edit(USES_HELPER, helpers="def a(): ...\ndef b(): return «1→2»"), set()),
        (Edit(command="pytest t/test_other.py «→-k other»"), {"test_other"}),
    ],
)
def test_only_the_test_files_that_a_change_can_affect_are_read(folder, monkeypatch, edit, read):
    apply(folder, edit)
    parsed, parse = [], modules.parse_python
    monkeypatch.setattr(modules, "parse_python", lambda text: parsed.append(text) or parse(text))
    assert losses(folder) == {}
    assert {name for name in ("test_x", "test_other") if name.encode() in b"".join(parsed)} == read


@pytest.mark.parametrize(
    "helpers",
    [
        "N = «1→2»" + " + 1" * 900 + "\ndef a():\n    if N: pytest.skip()",
        "def a(): b(); b()\ndef b():\n    a()\n    if os.name == «1→2»: pytest.skip()",
        "def f0(n):\n    if n > «1→2»: pytest.skip()\ndef a(): f40(1)\n"
        + "".join(f"def f{n + 1}(n): f{n}(n + {n}) if n else f{n}(n - {n})\n" for n in range(40)),
    ],
    ids=["deep", "circular", "branching"],
)
def test_tangled_helpers_are_followed_to_an_end(folder, helpers):
    apply(folder, Edit(USES_HELPER, helpers=helpers))
    assert list(losses(folder)) == ["t/test_a.py::test_x"]


def test_an_edit_to_a_helper_shows_between_two_commits(folder):
    apply(folder, LOSSES["a shared mark"])
    folder.commit()
    folder.write("t/helpers.py", "")
    assert "may no longer run 1 test" in folder.run("diff", "HEAD~", "HEAD").ok().stdout
