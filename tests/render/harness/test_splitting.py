"""Which commands `shard` accepts."""

import pytest

from pipegen.jobscript.script import plain_script
from pipegen.render.harness.splitting import split_problem


@pytest.mark.parametrize(
    "script",
    [
        "pip install pytest pytest-split\n./fetch_models.sh\npytest -sv tests -m 'a and b'",
        "export X=1; cd app && timeout 20m python3 -u -m pytest $ARGS | tee log",
        "timeout 20m bash -c 'export A=1; pytest a; pytest b'",
        "uv run --frozen coverage run -m pytest",
        "torchrun --nproc-per-node 2 -m pytest tests/distributed",
        'export PYTHONPATH="$PWD/src:${PYTHONPATH:-}"; env A=1 pytest',
        "echo $BUILDKITE_PARALLEL_JOB; pytest --junitxml r-${BUILDKITE_PARALLEL_JOB:-0}.xml",
        '"$PYTHON" -m pytest; /opt/venv/bin/python3.11 -m pytest; .venv/bin/pytest',
        "pytest || pytest --last-failed",
        "pytest; export PYTHONPATH=tools; python report.py",
    ],
)
def test_commands_that_can_be_split(script):
    assert split_problem(plain_script(script)) is None


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("./ci/e2e.sh", "no pytest command"),
        ("pytest --collect-only", "no pytest command"),
        ("make test", "`make` would run its tests in every shard"),
        ("pytest a; python -m unittest", "`unittest` would"),
        ("pytest a; python tests/test_b.py", "`test_b.py` would"),
        ("pytest a; bash ci/run_tests.sh", "`run_tests.sh` would"),
        ("docker run --rm image pytest", "`docker run` may not pass"),
        ("sudo bash -c pytest", "`sudo` may not pass"),
        ("./in_docker.sh python -m pytest", "`in_docker.sh` may not pass"),
        ("python -I -m pytest", "`python` may not pass"),
        ("env -i pytest", "PYTHONPATH"),
        ("PYTHONPATH=. pytest", "replaces PYTHONPATH"),
        ("unset PYTHONPATH; pytest", "replaces PYTHONPATH"),
        ("[ -d src ] && export PYTHONPATH=src; pytest", "replaces PYTHONPATH"),
        ("export PYTEST_PLUGINS=mine; pytest", "replaces PYTEST_PLUGINS"),
        ("pytest --shard-id=0 --num-shards=2", "splits the tests already"),
        ("PYTEST_ADDOPTS='--splits 2' pytest", "splits the tests already"),
        ('if [ "$BUILDKITE_PARALLEL_JOB" = 0 ]; then pytest a; fi', "depends on the shard"),
        ("part=$BUILDKITE_PARALLEL_JOB; pytest tests/$part", "depends on the shard"),
        ("case $BUILDKITE_PARALLEL_JOB in 0) pytest a;; esac", "depends on the shard"),
        ("pytest --cov --cov-fail-under=80", "--cov-fail-under"),
        ("pytest a; if then (", "cannot read"),
    ],
)
def test_commands_that_cannot(script, said):
    assert said in split_problem(plain_script(script))


@pytest.mark.parametrize(
    "fields",
    [
        "before: [pytest smoke]",
        "after: [pytest cleanup]",
        "env: {PYTEST_ADDOPTS: --shard-id=0}",
        "interpolate: true",  # upload would put its own PYTHONPATH in
    ],
)
def test_a_job_is_refused_at_its_shard_even_without_timings(project, fields):
    job = (
        "jobs:\n  a:\n    commands: ['PYTHONPATH=.:$PYTHONPATH pytest']\n    shard: {minutes: 5}\n"
    )
    project.jobs(job)
    project.render()
    project.jobs(f"{job}    {fields}\n")
    [finding] = project.refused()
    assert finding.startswith('platforms/jobs/jobs.yml:4:5: error: "a" cannot be split')
