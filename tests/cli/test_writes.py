"""Files are written all or none, and a result that does not arrive whole is a failure."""

import errno
import fcntl
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

import pipegen
from pipegen.cli.main import run
from tests.support.workspace import Result

# The child of a fork only runs pipegen, so the test runner's threads do not matter.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

IMPORT = ("import", "../old.yml", "--platform=npu", "--level=ready")


def contents(folder):
    paths = folder.path.rglob("*")
    return {str(p.relative_to(folder.path)): p.is_file() and p.read_bytes() for p in paths}


@pytest.fixture
def importing(project):
    project.jobs("jobs: {unit: {commands: make}}")
    project.write("../old.yml", "steps: [{command: pytest npu, agents: {queue: npu}}]")
    return project


def is_change(event, arguments):
    return event in ("os.rename", "os.mkdir", "os.remove") and "__pycache__" not in str(arguments)


def stopped(folder, how, count, *arguments, counts=is_change):
    """Run pipegen, and stop it at its Nth change of a file. A fork saves Python's start-up."""
    changes, log = itertools.count(1), folder.path.parent / "stderr"

    def stop(event, details):
        if counts(event, details) and next(changes) == count:
            if how == "full":
                raise OSError(errno.ENOSPC, "No space left on device")
            os.kill(os.getpid(), getattr(signal, how))

    def child():
        os.chdir(folder.path)
        sys.argv[1:], sys.stderr = arguments, log.open("w")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(stop)
        run()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return Result(process.exitcode, "", log.read_text())


def restore(folder, files):
    subprocess.run(["find", ".", "-mindepth", "1", "-delete"], cwd=folder.path, check=True)
    for name, content in files.items():
        if content is not False:
            folder.write(name, content)


@pytest.mark.parametrize(("how", "stride"), [("SIGKILL", 1), ("SIGINT", 4), ("full", 4)])
def test_an_import_that_is_stopped_at_any_point_leaves_all_or_nothing(importing, how, stride):
    before = contents(importing)
    importing.run(*IMPORT).ok()
    after = contents(importing)
    for count in range(2, 100, stride):
        restore(importing, before)
        done = stopped(importing, how, count, *IMPORT)
        if done.status == 0:  # it is past the last change, or the folder was there
            assert contents(importing) == after
            if count > 9:
                break
            continue
        assert "internal-error" not in done.stderr
        if how == "SIGKILL":
            assert done.status == -signal.SIGKILL
            assert "npu" not in importing.run("list").ok().stdout
            assert all(content == before.get(name) for name, content in visible(importing))
        else:
            assert contents(importing) == before
        importing.run(*IMPORT).ok()
        assert contents(importing) == after
    assert count < 90


def visible(folder):
    return [(name, content) for name, content in contents(folder).items() if name[0] != "."]


def killed_between_two_files(folder, *arguments):
    """Kill pipegen when it has put its first file in place, and not yet its second."""

    def is_placing(event, details):
        return event == "os.rename" and str(details[0]).endswith(".new")

    assert stopped(folder, "SIGKILL", 2, *arguments, counts=is_placing).status == -signal.SIGKILL


def test_a_killed_init_can_be_run_again(folder):
    killed_between_two_files(folder, "init")
    assert "undid a write" in folder.run("init").ok().stderr
    folder.run("check").ok()


def test_the_api_refuses_half_a_write_and_an_edit_after_it_is_kept(importing):
    before = contents(importing)
    killed_between_two_files(importing, *IMPORT)
    with pytest.raises(pipegen.PipegenError, match="interrupted"):
        pipegen.load(importing.path)
    [name] = [n for n, now in visible(importing) if now != before.get(n) and n.endswith(".yml")]
    importing.append(name, "# mine\n")
    assert "edited after that" in importing.run("list").stderr
    assert importing.read(name).endswith("# mine\n")


def test_two_imports_at_once_both_arrive(folder):
    for name in "ab":
        folder.write(f"../{name}.yml", f"steps: [{{key: {name}, command: {name}, agents: {{}}}}]")
    command = [sys.executable, "-m", "pipegen", "import", "--platform=amd", "--level=x"]
    both = [subprocess.Popen([*command, f"../{name}.yml"], cwd=folder.path) for name in "ab"]
    assert [process.wait() for process in both] == [0, 0]
    assert sorted(folder.steps("amd", "x")) == ["a", "b"]


def shell(project, script):
    project.jobs("jobs:\n" + "".join(f"  j{n}: {{commands: make}}\n" for n in range(20)))
    render = f"'{sys.executable}' -m pipegen render amd --level ready,merge --dedupe"
    return subprocess.run(
        ["bash", "-c", script.replace("RENDER", render)],
        cwd=project.path,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "script",
    [
        "ulimit -f 1; RENDER > out",
        "ulimit -f 1; RENDER -o /dev/stdout > out",
        "RENDER >&-",
        "RENDER -o /dev/stdout >&-",
        "RENDER > /dev/full",
        "RENDER -o /dev/fd/99999999999999999999",
    ],
)
def test_a_result_that_does_not_arrive_is_a_failure(project, script):
    done = shell(project, script)
    assert (done.returncode, done.stderr.splitlines()[-1][-17:]) == (1, "[unwritable-file]")


def test_a_deleted_working_folder_is_bad_input(project):
    done = shell(project, "mkdir gone; cd gone; rmdir ../gone; RENDER")
    assert "cannot enter the working folder" in done.stderr


@pytest.mark.parametrize("stderr", ["2>&-", "2> /dev/full"])
def test_notes_that_cannot_be_shown_do_not_change_the_result(project, stderr):
    done = shell(project, f"RENDER {stderr}")
    assert (done.returncode, done.stdout[:7], "pipegen:" in done.stdout) == (0, "steps:\n", False)


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/fd/1", "link"])
def test_an_open_log_is_added_to(project, target):
    shell(project, f"ln -s /dev/stdout link; echo keep > log; RENDER -o {target} >> log")
    assert project.read("log").startswith("keep\nsteps:\n")


@pytest.mark.parametrize(
    ("killed", "later"),
    [
        (["lock"], ["list"]),
        (IMPORT, ["list"]),
        (["render", "amd", "--level=ready", "-o", "p.yml"], None),
    ],
)
def test_a_killed_write_leaves_no_litter_after_the_next_run(importing, killed, later):
    def litter():
        return list(importing.path.rglob(".*.tmp"))

    stopped(importing, "SIGKILL", 1, *killed, counts=lambda event, _: event == "os.rename")
    assert litter()
    importing.run(*later or killed).ok()
    assert not litter()


def test_the_temporary_file_of_a_running_write_is_left_alone(project):
    project.jobs("jobs: {unit: {commands: make}}")
    busy = project.write("platforms/.pipegen.lock.1.tmp", "")
    with busy.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        project.run("lock").ok()
    assert busy.exists()
