"""Where pytest is found in a job, and what is uncertain about it."""

import pytest

from pipegen.inventory.collection.python.modules import Modules


@pytest.fixture(autouse=True)
def _tests(repo):
    repo.source("@pytest.mark.gpu\ndef test_a(): ...", "tests/a/test_a.py")
    repo.source("def test_b(): ...", "tests/b/test_b.py")
    repo.write("ci/nodes.sh", 'c=("$@"); for n in $(seq 2); do bash -c "cd tests; ${c[$n]}"; done')
    repo.write("ci/run.sh", '#!/bin/bash\ncd "$(dirname "$0")/../tests"\npytest "$@"\n')


@pytest.mark.parametrize(
    ("job", "selected"),
    [
        ("timeout 5m bash -c 'python -m pytest tests/a'", "test_a"),
        ("uv run coverage run -m pytest -n 2 --cov tests/b tests/a", "test_a"),
        ("torchrun --nproc-per-node 1 -m pytest tests/a", "test_a"),
        ("export M=gpu; pytest -m $M", "test_a"),
        ("bash ci/run.sh b", "test_b"),
        ({"commands": ["pytest ."], "working_dir": "tests/b"}, "test_b"),
        ({"commands": ["pytest"], "env": {"PYTEST_ADDOPTS": "-m 'not gpu'"}}, "test_b"),
        ({"commands": ["pytest tests/{{matrix}}"], "matrix": ["a", "b"]}, "test_a test_b"),
        ({"commands": ["pytest"], "skip": "broken"}, ""),
        ("pytest --collect-only; echo pytest; pip install pytest", ""),
        ("curl -s example.invalid | bash; source ~/.bashrc; $PIP install x", ""),
        ('if [ -n "$X" ]; then pytest tests/a; fi', "test_a?"),
        ("pytest tests/$SUITE/test_a.py", "test_a?"),
        ('pytest tests/a -m "$MARKS"', "test_a?"),
        ("pytest tests/a $(cat extra)", "test_a? test_b?"),
        ('pytest "$(pick)" -m gpu', "test_a?"),
        ('pytest -m gpu "$(pick)"', "test_a?"),
        ("pytest $(pick) -m gpu", "test_a?"),
        ("pytest -m gpu $(pick)", "test_a? test_b?"),
        ("pytest tests/a --token=$X", "test_a"),
        ("pytest tests/a --unknown tests/b", "test_a test_b?"),
        ("pytest tests/a tests/gone", "test_a?"),
        ("pytest /workspace/app/tests/a", "test_a?"),
        ("cd /workspace/app && pytest -m gpu", "test_a?"),
        ("pytest /workspace/library/tests/unit", ""),
        ("cd $WHERE && pytest test_b.py", "test_b?"),
        ("find tests/a -name 'test_*.py' -exec pytest {} \\;", "test_a?"),
        ("find tests -name '*_b.py' -exec pytest -x {} +", "test_b?"),
        ("find tests ! -name '*_b.py' -exec pytest -x {} +", "test_a? test_b?"),
        ("find tests/a -print0 | sort -z | xargs -0 pytest", "test_a?"),
        ("find tests/a | xargs -I % pytest %", "test_a?"),
        ("find tests/a -print0 | xargs -0 -n1 -I{} pytest '{}'", "test_a?"),
        ("find tests/a | sed s/a/b/g | xargs pytest", "test_a? test_b?"),
        ("pytest $(find tests/b -type f)", "test_b?"),
        ('for f in $(find tests/b -name "test_*" | sort); do pytest "$f"; done', "test_b?"),
        ('mapfile -t all < <(find tests/b); pytest "${all[@]}"', "test_b?"),
        ("for f in $(cat list); do pytest -m gpu $f; done", "test_a?"),
        ('for f in $(find tests -name "*_b.py" | sort); do pytest "$f"; done', "test_b"),
        ('for f in $(find tests -name "*_b.py" | head -1); do pytest "$f"; done', "test_b?"),
        ('A=""; if fast; then A="--cov=app -x"; fi; pytest $A tests/a', "test_a"),
        ('A=(-v); if fast; then A+=(-n 2); fi; pytest tests/a "${A[@]}"', "test_a"),
        ('A=""; if fast; then A="-m gpu"; fi; pytest $A tests/a', "test_a? test_b?"),
        ('A=""; if fast; then read A; fi; pytest $A tests/a', "test_a? test_b?"),
        ('A=$(pick); if fast; then A="$A -x"; fi; pytest $A tests/a', "test_a? test_b?"),
        ("bash ci/nodes.sh 'true; pytest a' 'pytest a -x'", "test_a?"),
        ("bash ci/nodes.sh ./other", "test_a? test_b?"),
        ("make-flags > flags.sh; source flags.sh; pytest tests/a", "test_a"),
        ("cp tests/a/test_a.py /opt/x/; cd /opt/x; pytest test_a.py", "test_a?"),
        ("cp -r tests/a /opt/tests_copy; pytest /opt/tests_copy", "test_a?"),
        ("cp tests/a/*.py tests/b; pytest tests/b", "test_a? test_b"),
        ("cp -r tests/a build; cd build/a; pytest test_a.py", "test_a?"),
        ("cp -r tests/a /backup; pytest tests/b", "test_b"),
        ("./unknown.sh pytest tests/a", "test_a?"),
        ("./unknown.sh", "test_a? test_b?"),
        ("make test", "test_a? test_b?"),
    ],
)
def test_selected(repo, job, selected):
    assert repo.selects(job) == selected


def test_mounts_make_a_container_path_certain(repo):
    repo.jobs(j="pytest /workspace/app/tests/a")
    assert "not in `tests.mounts`" in repo.project.run("tests").ok().stdout
    repo.project.append("platforms/pipegen.yml", "tests: {mounts: [/workspace/app/]}\n")
    assert repo.selects("pytest /workspace/app/tests/a") == "test_a"
    assert (
        repo.selects({"commands": ["pytest b"], "working_dir": "/workspace/app/tests"}) == "test_b"
    )


def test_the_projects_own_options_are_known(repo):
    repo.write(
        "conftest.py",
        """
        def pytest_addoption(parser):
            parser.addoption("--data")
            parser.getgroup("x").addoption("--fast", action="store_true")
        """,
    )
    assert repo.selects("pytest --data tests/b --fast tests/a") == "test_a"


def pod(**container):
    return {"kubernetes": {"podSpec": {"containers": [{"image": "app", **container}]}}}


@pytest.mark.parametrize(
    "plugin",
    [
        {"docker#v5.13.0": {"image": "app", "command": ["pytest", "-m", "not gpu"]}},
        pod(command=["chmod +x ci/run.sh", "ci/run.sh b"]),
        pod(command=["bash", "-c"], args=["cd tests; pytest b"]),
        pod(command=["pytest"], args=["tests/b"]),
    ],
)
def test_commands_inside_a_plugin(repo, plugin):
    assert repo.selects({"plugins": [plugin]}) == "test_b"


def test_a_change_evaluates_only_the_changed_test_files(repo, monkeypatch):
    repo.jobs(
        gpu={"commands": ["pytest -m gpu"], "sources": ["app/"]},
        cpu={"commands": ["pytest tests/b -m 'not gpu'"], "sources": ["app/"]},
    )
    repo.project.commit()
    repo.write("changed.txt", "tests/a/test_a.py\n")
    read, original = [], Modules.read
    monkeypatch.setattr(Modules, "read", lambda own, path: read.append(path) or original(own, path))
    assert list(repo.project.steps("amd", "ready", "--changed-files=changed.txt")) == [
        "amd-ready-gpu"
    ]
    assert read == ["tests/a/test_a.py"]
