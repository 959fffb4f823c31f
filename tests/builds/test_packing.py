"""From platforms/timings.json to a job's shards."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.catalog.harness import Shard
from pipegen.catalog.timings import Timing
from pipegen.plan.shards import pack, shard_count

FILE = "platforms/timings.json"


def timing(*minutes, overhead=0):
    files = {f"f{number}": round(60 * own) for number, own in enumerate(minutes)}
    return Timing(sum(files.values()) + 60 * overhead, files)


@pytest.mark.parametrize(
    ("measured", "count"),
    [
        (timing(overhead=50), 1),
        (timing(3, 3), 1),
        (timing(3, 3, overhead=1), 2),
        (timing(3, 3, 2, 2, 2), 2),  # longest first alone would give 7 and 5
        (timing(*[1] * 17), 3),
        (timing(*[1] * 40), 4),
        (timing(30, 2, 2, 2), 2),  # more shards would not end sooner
        (Timing(900, {"*": 900}), 3),
    ],
)
def test_the_fewest_shards_that_fit(measured, count):
    assert shard_count(measured, Shard(minutes=6)) == count


@settings(max_examples=60)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=7), st.integers(2, 3))
def test_packing_is_close_to_the_best_possible(minutes, count):
    measured = timing(*minutes)
    shares = pack(measured, count)
    assert sorted(file for share in shares for file in share.files) == sorted(measured.files)
    best = min(
        max(sum(m for m, at in zip(minutes, places, strict=True) if at == s) for s in range(count))
        for places in itertools.product(range(count), repeat=len(minutes))
    )
    assert max(share.seconds for share in shares) <= 1.15 * 60 * best


def test_only_the_measured_place_is_split_and_a_commit_has_its_own_timings(project):
    project.jobs("jobs: {a: {commands: [pytest], shard: {minutes: 5}}}")
    project.commit()
    entry = {"seconds": 600, "files": {"x": 300, "y": 300}}
    jobs = {"amd/ready/a/mi300": entry, "cuda/ready/a/h100": entry}
    project.write(FILE, json.dumps({"version": 1, "jobs": jobs}))
    project.commit()
    assert project.steps()["amd-ready-a"]["parallelism"] == 2
    for place in (("amd", "merge"), ("cuda", "ready")):
        [step] = project.steps(*place).values()
        assert (step["commands"], "parallelism" in step) == (["pytest"], False)
    assert "parallelism" in project.run("diff", "HEAD~", "HEAD").stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"version": 1,\n"jobs": {,}}', ":2:10: error: this is not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{\n"version": 2}', ":2:1: error: this file has format 2, and needs a newer pipegen"),
        ("[]", 'expected "version": 1'),
        ('{"version": 1, "jobs": {\n"a": {"seconds": -1}}}', ':2:1: error: "a" needs whole'),
        ('{"version": 1, "jobs": {"a": {"seconds": 1, "files": {"x": NaN}}}}', "needs whole"),
        ("<<<<<<< HEAD\n", "finish the merge"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused_at_its_line(project, text, said):
    project.jobs("jobs: {a: {commands: [pytest]}}")
    project.write(FILE, text)
    [finding] = project.refused()
    assert (finding.startswith(FILE), said in finding) == (True, True)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ("shard: {max: 2}", "shard needs minutes"),
        ("shard: {minutes: 0}", "greater than 0"),
        ("shard: {minutes: 5}, parallelism: 2", "both shard and parallelism"),
        ("shard: {minutes: 5}, matrix: [x]", "both shard and matrix"),
    ],
)
def test_a_shard_that_makes_no_sense_is_refused(project, fields, said):
    project.jobs(f"jobs: {{a: {{commands: [pytest], {fields}}}}}")
    [finding] = project.refused()
    assert said in finding


def test_more_files_than_fit_into_a_script_are_refused(project):
    project.jobs("jobs: {a: {commands: [pytest], shard: {minutes: 1}}}")
    entry = {"seconds": 1, "files": {f"t{number}": number for number in range(10_001)}}
    project.write(FILE, json.dumps({"version": 1, "jobs": {"amd/ready/a/mi300": entry}}))
    [finding] = project.refused()
    assert 'the timings list over 10,000 files for "a"' in finding
