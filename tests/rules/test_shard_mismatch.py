import pytest

INDEX, COUNT = "$$BUILDKITE_PARALLEL_JOB", "$${BUILDKITE_PARALLEL_JOB_COUNT}"


def step(command, parallelism):
    return {"command": command} | ({"parallelism": parallelism} if parallelism else {})


@pytest.mark.parametrize(
    ("command", "parallelism", "fault"),
    [
        ("pytest tests", 2, "the same tests in each of its 2 shards"),
        ("pytest --shard-id=0 --num-shards=2", 2, "the same tests"),
        ("for i in 0 1; do ./suite.sh --shard-id $$i --num-shards 2; done", 2, "the same tests"),
        (f"pytest --shard-id={INDEX} --num-shards=4", 3, "some tests never run"),
        (f"pytest --shard-id={INDEX} --num-shards 2", 3, "some shards do not exist"),
        (f"pytest --shard-id={INDEX} --num-shards={COUNT}", None, "unset without parallelism"),
        (f"pytest --splits {COUNT} --group {INDEX}", 2, "--group, which counts from 1"),
        (f"npx jest --shard={INDEX}/{COUNT}", 2, "--shard, which counts from 1"),
    ],
)
def test_shards_that_do_not_add_up(said, command, parallelism, fault):
    [message] = said("shard-mismatch", step(command, parallelism))
    assert fault in message


@pytest.mark.parametrize(
    ("command", "parallelism"),
    [
        (f'pytest --shard-id="{INDEX}" --num-shards={COUNT}', 4),
        (f"pytest --shard-id={INDEX} --num-shards=4", 4),
        (f"pytest --shard-id={INDEX} --num-shards=4", "${N?}"),
        (f"pytest --splits 2 --group $$(({INDEX} + 1))", 2),
        (f"pytest --shard-id=$$(({INDEX} + 2)) --num-shards=4", 2),
        ("pytest --shard-id=$${BUILDKITE_PARALLEL_JOB:-0}", None),
        ("pytest --shard-id=0 --num-shards=2", None),
        ("pytest $$(cat my-files)", 2),
        ("make test", 8),
        ("./run_in_docker.sh pytest", 2),
    ],
)
def test_shards_that_do_or_may(said, command, parallelism):
    assert said("shard-mismatch", step(command, parallelism)) == []


def test_a_platform_that_overrides_only_parallelism(check):
    [finding] = check(
        """
        jobs:
          a:
            parallelism: 4
            commands: pytest --shard-id=$BUILDKITE_PARALLEL_JOB --num-shards=4
            platforms:
              cuda:
              amd: {parallelism: 2, runner: script}
        """
    )
    assert finding.line == 8
    assert finding.message.endswith("so some tests never run (in amd/ready)")


def test_before_may_choose_the_shard(check):
    before = "export PYTEST_ADDOPTS=--shard-id=$BUILDKITE_PARALLEL_JOB"
    assert not check(f"jobs: {{a: {{parallelism: 2, before: {before}, commands: pytest}}}}")


def test_printing_the_shard_is_not_using_it(check):
    job = "before: echo $BUILDKITE_PARALLEL_JOB, commands: pytest"
    assert not check(f"jobs: {{a: {{{job}}}}}")
    [finding] = check(f"jobs: {{a: {{{job}, parallelism: 2}}}}")
    assert "runs the same tests in each of its 2 shards" in finding.message
