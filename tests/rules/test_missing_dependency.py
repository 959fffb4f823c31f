import pytest

RULE = "missing-dependency"
UPLOAD = "buildkite-agent artifact upload "
DOWNLOAD = "buildkite-agent artifact download "
SET = "buildkite-agent meta-data set "
GET = "buildkite-agent meta-data get "


def artifacts(**options):
    return {"command": "make", "plugins": [{"artifacts#v1.9.4": options}]}


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ({"command": UPLOAD + "dist/a.tgz"}, {"command": DOWNLOAD + "dist/a.tgz ."}),
        ({"command": UPLOAD + "dist/a.tgz"}, {"command": DOWNLOAD + "--step w 'dist/*.tgz' ."}),
        (
            {"command": "make", "artifact_paths": "dist/*.whl"},
            {"command": DOWNLOAD + "dist/a.whl ."},
        ),
        ({"command": "make", "artifact_paths": ["dist/*"]}, {"command": DOWNLOAD + "'dist/*' ."}),
        (artifacts(upload="a.tgz"), artifacts(download="a.tgz")),
        ({"command": SET + "tag 1"}, {"command": GET + "--default none tag"}),
        ({"input": "Ask", "fields": [{"text": "Tag", "key": "tag"}]}, {"command": GET + "tag"}),
    ],
)
def test_a_reader_must_wait_for_the_writer(said, writer, reader):
    writer = {**writer, "key": "w"}
    between = {"key": "m", "command": "make m", "depends_on": "w"}
    assert len(said(RULE, writer, reader)) == 1
    assert said(RULE, writer, "wait", reader) == []
    assert said(RULE, writer, between, {**reader, "depends_on": "m"}) == []
    group = {"group": "G", "key": "g", "steps": [writer]}
    assert said(RULE, group, {**reader, "depends_on": "g"}) == []


@pytest.mark.parametrize(
    "command",
    [
        DOWNLOAD + "--build other a.tgz .",
        DOWNLOAD + "b.tgz .",
        DOWNLOAD + '"$$NAME" .',
        f"until {DOWNLOAD} a.tgz .; do sleep 5; done",
        f"{UPLOAD} a.tgz; {DOWNLOAD} a.tgz .",
    ],
)
def test_a_read_that_may_be_meant_so_is_left_alone(said, command):
    assert said(RULE, {"command": UPLOAD + "a.tgz"}, {"command": command}) == []


def test_one_writer_that_is_waited_for_is_enough(said):
    writers = [{"key": key, "command": f"make {key}", "artifact_paths": "**/*.tgz"} for key in "ab"]
    assert said(RULE, *writers, {"command": DOWNLOAD + "a.tgz .", "depends_on": "a"}) == []


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({}, {}, 1),
        ({}, {"depends_on": "a"}, 0),
        ({"if": "build.tag == null"}, {"if": "build.tag != null"}, 0),
        ({}, {"command": SET + "other $$(count)"}, 0),
        ({"command": SET + "failed yes"}, {"command": f"make; {SET} failed yes"}, 0),
        ({"parallelism": 2}, {"depends_on": "a"}, 1),
        ({"parallelism": 2, "command": SET + "n$$BUILDKITE_PARALLEL_JOB $$(count)"}, {}, 0),
    ],
)
def test_two_writers_of_one_key(said, first, second, count):
    step = {"command": SET + "failed $$(count)"}
    assert len(said(RULE, {**step, "key": "a", **first}, {**step, **second})) == count


def test_a_download_before_the_only_upload(said):
    [message] = said(RULE, {"command": DOWNLOAD + "a.tgz ."}, "wait", {"command": UPLOAD + "a.tgz"})
    assert "can write it; swap their order" in message


@pytest.mark.parametrize(("limit", "count"), [(1, 0), (2, 1)])
def test_a_concurrency_group_of_one_keeps_the_order(said, limit, count):
    group = {"concurrency_group": "g", "concurrency": limit}
    steps = [{"command": command, **group} for command in (UPLOAD + "a.tgz", DOWNLOAD + "a.tgz .")]
    assert len(said(RULE, *steps)) == count
