"""Reading on several cores gives what one core gives."""

import os
import sys

import pytest

from pipegen.inventory.collection import suite
from pipegen.workers import in_shares

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_the_same_answers(repo, monkeypatch):
    repo.write("tests/broken_marks.py", "def (")
    for number in range(6):
        repo.source("@pytest.mark.parametrize('x', 'ab')\ndef test_a(x): ...", f"test_{number}.py")
    repo.source("from tests.broken_marks import m\n@m\ndef test_b(): ...", "test_1.py")
    repo.jobs(j="pytest -k 'not b'")
    alone = repo.project.run("tests", "--format=json").ok()
    monkeypatch.setattr(suite, "_FILES_FOR_A_PROCESS", 2)
    monkeypatch.setattr(suite, "cores", lambda: 3)
    shared = repo.project.run("tests", "--format=json").ok()
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert "broken_marks.py" in shared.stderr


def test_each_share_has_a_process():
    results = in_shares(lambda share: (os.getpid(), share), "abcde", 3)
    assert [share for _, share in results] == ["ad", "be", "c"]
    assert len({process for process, _ in results}) == 3


def test_the_share_of_a_worker_that_dies_is_not_lost():
    own = os.getpid()
    assert in_shares(lambda s: s if os.getpid() == own else os._exit(1), "abc", 2) == ["ac", "b"]
