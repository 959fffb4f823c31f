"""What a job has to prove, and the artifacts that it brings to the checkout."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite.globs import compile_glob
from pipegen.render.harness.paths import shell_globs
from tests.support.paths import REPOSITORY

PASSED = '<testcase name="a"/>'


def report(*cases):
    return f'<?xml version="1.0"?><testsuites><testsuite>{"".join(cases)}</testsuite></testsuites>'


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("probe", "wanted", "passes"),
    [
        ("echo 16", 16, True),
        ("echo 16", 6, False),
        ("echo 6", 16, False),
        ("echo '   2' # as BSD wc pads it", True, True),
        ('echo "$VISIBLE"', True, True),
        ("echo 2; echo 2", True, False),
        ("echo 2 devices", True, False),
        ("echo 2; false", True, False),
        ("true", 0, False),
        ("no-such-tool | wc -l", True, False),
    ],
)
def test_the_probe_must_print_the_device_count(agent, probe, wanted, passes):
    done = agent.run(
        gpus=2,
        device_probe=probe,
        expect={"devices": wanted},
        before=["VISIBLE=2"],
        commands=["echo ran"],
    )
    assert (done.returncode, done.lines) == ((0, ["ran"]) if passes else (1, []))
    assert ("devices, but the probe printed" in done.errors) != passes


@pytest.mark.parametrize(
    ("text", "executed"),
    [
        (report(PASSED * 16), 16),
        (report(PASSED, '<testcase\n name="b">\n<skipped/>\n</testcase>'), 1),
        (report("<testcase><flakyFailure/></testcase>"), 1),
        ('<testsuite name="a/b" failures="0" errors="00"><testcase/></testsuite >', 1),
        (report(PASSED, '<testcase name="b" status="notrun"/>'), 1),
        (report(PASSED, '<testcase name="b" status="run" result="skipped"/>'), 1),
        (report('<testsuite name="a > b"/>', PASSED), 1),
        (report('<testcase name="b">status="notrun"</testcase>'), 1),
        (
            report(f"<testcase><system-out><![CDATA[{PASSED}<skipped/>]]></system-out></testcase>"),
            1,
        ),
        (report(f"<!-- {PASSED} -->", PASSED) + "\n<!-- end -->\n", 1),
        ('<testsuite tests="5"/>', 0),
    ],
)
def test_only_executed_tests_count(one_agent, text, executed):
    (one_agent.checkout / "source").write_text(text)
    done = one_agent.run(commands=["cp source 'a=b c.xml'"], expect={"junit": ["*.xml", "a*"]})
    assert done.lines == [f"pipegen: executed tests: {executed}, new JUnit files: 1"]
    assert done.returncode == (0 if executed else 1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (report(PASSED, "<testcase><failure message='x'>y</failure></testcase>"), "a failure"),
        (report(PASSED, "<testcase>\n<error\n/></testcase>"), "an error"),
        (f"<testsuite\nerrors='1'>{PASSED}</testsuite>", "an error"),
        (f'<testsuites failures="10"><testsuite>{PASSED}</testsuite></testsuites>', "a failure"),
        (f'<testsuite name="a > b" errors = "1">{PASSED}</testsuite>', "an error"),
        (report(PASSED, '<testcase name="b" status="fail"/>'), "a failure"),
        (report(PASSED, '<testcase time="0.000" />'), "was interrupted"),
        (report(PASSED, PASSED)[:-30], "cut off"),
        (report(PASSED).removesuffix("</testsuites>"), "cut off"),
        (report(PASSED)[:-1], "cut off"),
        (report(PASSED, "<![CDATA[</testsuite></testsuites>")[:-25], "cut off"),
        ("<coverage/>", "is not JUnit"),
        ("", "is empty"),
    ],
)
def test_one_bad_report_fails_a_job_whose_commands_pass(one_agent, text, complaint):
    (one_agent.checkout / "source").write_text(text)
    commands = ["cp source bad.xml", f"echo '{report(PASSED)}' >good.xml"]
    done = one_agent.run(commands=commands, expect={"junit": "*.xml"})
    assert done.returncode == 1
    [line] = done.errors.splitlines()
    assert "bad.xml" in line
    assert complaint in line


@pytest.mark.parametrize("field", ["junit", "artifacts"])
@pytest.mark.parametrize("globs", [["new.xml", "old.xml"], ["*.xml"]])
def test_every_expected_file_must_be_new(agent, field, globs):
    (agent.checkout / "old.xml").write_text(report(PASSED))
    done = agent.run(commands=["cp old.xml new.xml"], expect={field: globs})
    assert done.returncode == 1
    assert done.errors == "pipegen: old.xml was there before the job, and has not changed\n"


@pytest.mark.parametrize("place", ["image", "checkout"])
def test_neither_a_copy_nor_the_checkout_makes_an_old_artifact_new(one_agent, place):
    (one_agent.root / place / "a.log").write_text("old")
    job = {"working_dir": "../image", "artifact_paths": ["*.log"], "expect": {"artifacts": "*.log"}}
    assert one_agent.run(commands=["true"], **job).returncode == 1
    assert one_agent.run(commands=["rm -f a.log; echo x >b.log"], **job).returncode == 0


@pytest.mark.parametrize(
    ("counts", "status"),
    [({"tests": 3}, 0), ({"tests": 2}, 1), ({"min_tests": 3}, 0), ({"min_tests": 4}, 1)],
)
def test_counts_add_up_over_files(agent, counts, status):
    commands = ["mkdir -p r/.x", f"echo '{report(PASSED)}' | tee r/a.xml r/b.xml r/.x/c.xml"]
    done = agent.run(commands=commands, expect={"junit": "r/**/*.xml", **counts})
    assert done.returncode == status


def test_a_report_of_an_earlier_run_counts_only_once_it_is_rewritten(agent):
    stale = agent.checkout / "junit.xml"
    stale.write_text(report(PASSED))
    os.utime(stale, (2**31, 2**31))
    expect = {"junit": "junit.xml"}
    assert agent.run(commands=["exit 0"], expect=expect).returncode == 1
    assert (
        agent.run(commands=[f"echo '{report(PASSED)}' >junit.xml"], expect=expect).returncode == 0
    )


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("echo x >out/a.json", ""),
        ("true", "pipegen: no artifact matches out/*.json\n"),
        ("mkdir out/a.json", "pipegen: no artifact matches out/*.json\n"),
        ("echo x >out/a.json; : >out/b.json", "pipegen: the artifact out/b.json is empty\n"),
    ],
)
def test_artifacts_must_exist_and_not_be_empty(agent, command, complaint):
    done = agent.run(commands=["mkdir out", command, "cd /"], expect={"artifacts": "out/*.json"})
    assert (done.returncode, done.errors) == (1 if complaint else 0, complaint)


def test_an_expected_artifact_may_be_written_straight_to_the_checkout(agent):
    done = agent.run(
        working_dir="../image", commands=["echo x >../checkout/a"], expect={"artifacts": "a"}
    )
    assert done.returncode == 0


def test_missing_evidence_does_not_replace_the_status_of_a_failure(agent):
    done = agent.run(commands=["exit 134"], expect={"junit": "a.xml", "artifacts": "b"})
    assert (done.returncode, done.errors) == (134, "")


def test_artifacts_come_from_the_working_dir_whatever_their_names(any_runner):
    image = any_runner.root / "image"
    wanted = {"out/a b/-n.log", "out/.x/'\"$(a)*\\.log", "out/line\nbreak.log", "0f3c9e1", "-ü.txt"}
    for name in {*wanted, "out/a.bin", "deep/b.txt"}:
        (image / name).parent.mkdir(parents=True, exist_ok=True)
        (image / name).write_text(name)
    done = any_runner.run(
        working_dir=str(image),
        commands=["cd /", "exit 3"],
        artifact_paths=["out/**/*.log; *.txt", "${BUILDKITE_COMMIT}"],
    )
    assert (done.returncode, done.errors) == (3, "")
    assert files_in(any_runner.checkout) == wanted
    assert all((any_runner.checkout / name).read_text() == name for name in wanted)


def test_a_file_is_not_copied_onto_itself(agent):
    agent.run(working_dir=".", commands=["echo kept >a"], artifact_paths=["a"])
    assert (agent.checkout / "a").read_text() == "kept\n"


def test_a_failed_copy_fails_the_job(agent):
    (agent.checkout / "out").write_text("in the way")
    commands = ["mkdir out", "echo x >out/a"]
    done = agent.run(working_dir="../image", commands=commands, artifact_paths=["out/*"])
    assert done.returncode == 1
    assert "could not copy out/a" in done.errors


def test_a_wrapper_may_start_the_script_outside_the_checkout(agent):
    agent.runner = "script"
    agent.env["BUILDKITE_BUILD_CHECKOUT_PATH"] = str(agent.checkout)
    wrapper = {"command": f'cd ../image && {agent.shell} -c "$TEST_COMMANDS"'}
    agent.run(wrapper=wrapper, working_dir=".", commands=["echo x >a"], artifact_paths=["**"])
    assert files_in(agent.checkout) == {"a"}


def test_absolute_artifacts_leave_a_container_unless_they_are_on_a_volume(agent):
    agent.runner, image = "docker", agent.root / "image"
    step = agent.step(
        docker={"shell": agent.shell, "volumes": ["/mnt/logs:/logs"]},
        commands=[f"echo x >{image}/a.log"],
        artifact_paths=[f"{image}/*.log", "/mnt/logs/*"],
    )
    assert step["artifact_paths"] == [f"{image}/*.log"[1:], "/mnt/logs/*"]
    assert agent.run_step(step).returncode == 0
    assert files_in(agent.checkout) == {f"{image}/a.log"[1:]}


TREE = ["a", "b", "ab", "-", "!", ".a", "a.b/a", "a.b/b/ab", "ba/.b/a/b", "ba/b", "ba/*"]
PIECES = ["a", "b", "/", "*", "**/", "?", ".b", "{a,b*}", "{,ba/}", "[a-b]", "[!a]", "[^a/]", "\\*"]
GLOBS = st.lists(st.sampled_from([*PIECES, "**a", "a**b"]), min_size=1, max_size=4).map("".join)


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_the_job_matches_globs_as_the_agent_does(tmp_path, shell):
    for name in TREE:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    script = (REPOSITORY / "pipegen/render/harness/shell/each.sh").read_text()
    script += 'for glob; do pipegen_each echo "" "$glob"; done'

    @settings(max_examples=80)
    @given(
        GLOBS.filter(lambda glob: glob[0] not in "/{" and "//" not in glob and "***" not in glob)
    )
    def check(glob):
        found = subprocess.check_output(
            [shell, "-c", script, shell, *shell_globs(glob)], cwd=tmp_path, text=True
        )
        assert set(found.split()) == set(filter(compile_glob(glob).matches, TREE))

    check()


def test_one_report_does_not_make_up_for_a_missing_one(agent):
    commands = [f"echo '{report(PASSED)}' >image.xml"]
    done = agent.run(commands=commands, expect={"junit": ["image.xml", "video.xml"]})
    assert (done.returncode, done.errors) == (1, "pipegen: no artifact matches video.xml\n")
