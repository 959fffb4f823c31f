import pytest

DOCKER = [{"docker#v5.13.0": {"image": "app"}}]


@pytest.mark.parametrize(
    ("glob", "fault"),
    [
        ("logs/shard-[0-9].log", "has a range"),
        ("logs/[!a]*", "spells [^"),
        ("!logs/debug.log", "no exclusions"),
        ("logs/@(a|b).log", "extended glob"),
        ("logs/{1..4}.log", "has a sequence"),
        ("logs/*.{xml, log}", "has a space after a comma"),
        ("logs/", "names a folder"),
        ("made", "names a folder"),
        ("a.xml,b.xml", "read as one glob"),
        ("a/*.xml b/*.xml", "read as one glob"),
        ("a/*.xml\nb/*.xml\n", "read as one glob"),
        ("ok/*; logs/{a,b", "never closed"),
        ("$$OUT/*.xml", "needs $OUT at run time"),
        ("/workdir/out/*", "inside the container"),
    ],
)
def test_a_glob_that_cannot_match(said, glob, fault):
    step = {"command": "mkdir -p made", "artifact_paths": glob, "plugins": DOCKER}
    [message] = said("artifact-glob", step)
    assert fault in message


def test_globs_that_can(said):
    globs = [
        *("**/*.{xml,json}", "a/*.xml; b/*.xml;", "./out/*", "logs/[0123].log", "/tmp/core.*"),
        *("Test Results/*.xml", "out/${BUILDKITE_COMMIT}/*", "{{matrix.os}}/*", "$$JOB/*", "a/*\n"),
    ]
    step = {"command": "make", "artifact_paths": globs, "env": {"JOB": "a"}}
    assert said("artifact-glob", step) == []
