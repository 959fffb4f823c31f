"""The launcher that `init` writes, in a real shell, with real git, pip and uv.

It installs a tiny package called pipegen, which builds itself, so no package index is needed.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import pytest

from tests.support.job_runner import uploaded
from tests.support.programs import needed
from tests.support.workspace import Workspace

BACKEND = """
    import os, pathlib, time, zipfile

    def build_wheel(folder, config_settings=None, metadata_directory=None):
        with open(os.environ["INSTALL_LOG"], "a") as log:
            log.write("install\\n")
        time.sleep(int(os.environ.get("INSTALL_SECONDS", 0)))
        name, info = "pipegen-1-py3-none-any.whl", "pipegen-1.dist-info/"
        with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
            wheel.writestr("pipegen/__init__.py", "")
            wheel.write("main.py", "pipegen/__main__.py")
            wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: pipegen\\nVersion: 1")
            wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
            wheel.writestr(info + "RECORD", "")
        return name
"""
MAIN = "import os, sys\nprint('{}', *sys.argv[1:])\nsys.exit(int(os.environ.get('STATUS', 0)) * ('upload' in sys.argv))\n"  # noqa: E501
UPLOAD = "upload amd --level auto --changed\n"


def tiny_package(home):
    """A repository that lacks only `main.py`, which is what its pipegen runs."""
    source = Workspace(home / "source")
    source.write("backend.py", BACKEND)
    source.write(
        "pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    )
    return source


class Agent:
    """It has Python with pip, and an empty package index."""

    def __init__(self, project, home):
        self.project, self.home = project, home
        self.source = tiny_package(home)
        self.commit = self.publish("one")
        self.cache = home / "cache/pipegen"
        self.programs, self.index = home / "bin", home / "index"
        self.programs.mkdir()
        self.index.mkdir()
        self.add("python3", sys._base_executable)
        for name in ("hashlib.py", ".buildkite/hashlib.py"):
            project.write(name, "raise SystemExit('the checkout was imported')")
        self.pin(self.commit)

    def add(self, name, program):
        (self.programs / name).write_text(f'#!/bin/sh\nexec "{program}" "$@"\n')
        (self.programs / name).chmod(0o755)

    def publish(self, name):
        self.source.write("main.py", MAIN.format(name))
        return self.source.commit()

    def pin(self, ref, *options):
        """Write the launcher anew."""
        (self.project.path / ".buildkite/pipegen").unlink(missing_ok=True)
        source = ["--pipegen", self.source.path.as_uri(), "--pipegen-ref", ref]
        self.project.run("init", *source, *options).ok()
        return self

    def start(self, command=f".buildkite/pipegen {UPLOAD}", **env):
        env = {
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "XDG_CACHE_HOME": str(self.cache.parent),
            "INSTALL_LOG": str(self.home / "log"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": self.index.as_uri(),
            "PYTHONPATH": ".",
            "TMPDIR": str(self.home),
            **env,
        }
        return subprocess.Popen(
            ["sh", "-e", "-c", command],
            cwd=self.project.path,
            env=env,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def build(self, *arguments, **env):
        process = self.start(*arguments, **env)
        return process.communicate()[0], process.returncode

    @property
    def installs(self):
        log = self.home / "log"
        return len(log.read_text().split()) if log.exists() else 0

    @property
    def installer(self):
        [record] = self.cache.glob("*/pipegen-1.dist-info/INSTALLER")
        return record.read_text().strip()


@pytest.fixture
def agent(project, tmp_path):
    """The cache works alike with pip and uv, and uv makes the tests several times quicker."""
    agent = Agent(project, tmp_path)
    if uv := shutil.which("uv"):
        agent.add("uv", uv)
    return agent


def test_the_cache_serves_until_it_is_damaged(agent):
    assert agent.build() == (f"one {UPLOAD}", 0)
    installs = agent.installs
    agent.source.path.rename(agent.home / "away")
    assert agent.build(STATUS="3") == (f"one {UPLOAD}", 3)
    assert agent.installs == installs
    (agent.home / "away").rename(agent.source.path)

    [main] = agent.cache.glob("*/pipegen/__main__.py")
    main.write_text(main.read_text().replace("one", "bad"))
    assert agent.build() == (f"one {UPLOAD}", 0)
    assert len(list(agent.cache.iterdir())) == 1


def test_a_moving_ref_is_never_stale(agent):
    agent.source.git("tag", "--annotate", "--message=v1", "v1")
    assert agent.pin("main").build()[0].startswith("one")
    agent.publish("two")
    assert agent.build()[0].startswith("two")
    assert agent.pin("v1").build()[0].startswith("one")
    assert len(list(agent.cache.iterdir())) == 2
    agent.source.path.rename(agent.home / "away")
    assert agent.build() == ("", 1)


def test_two_agents_start_together_after_a_killed_install(agent):
    killed = agent.start(INSTALL_SECONDS="60")
    while not agent.installs and killed.poll() is None:
        time.sleep(0.05)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    both = [agent.start(), agent.start()]
    assert [(each.communicate()[0], each.returncode) for each in both] == [(f"one {UPLOAD}", 0)] * 2


def test_a_cache_that_cannot_be_written_is_passed_over(agent):
    agent.cache.parent.write_text("a file, since root can write to any folder")
    assert agent.build() == (f"one {UPLOAD}", 0)


@pytest.mark.parametrize(("installer", "env"), [("uv", {}), ("pip", {"PIP_NO_INDEX": "1"})])
def test_constraints_reach_the_installer(agent, installer, env):
    if installer == "uv":
        needed("uv")
    pins = agent.project.write("my pins.txt", "")
    agent.pin(agent.commit, "--constraints", pins)
    pins.unlink()
    assert agent.build(**env) == ("", 1)
    assert agent.installs == 0
    agent.project.write("my pins.txt", "pipegen==1")
    assert agent.build(**env) == (f"one {UPLOAD}", 0)
    assert agent.installer == installer
    agent.project.write("my pins.txt", "pipegen==2")
    assert agent.build(**env) == ("", 1)


def test_a_bare_python_fetches_pip_and_uv_and_goes_on_if_uv_fails(project, tmp_path):
    agent = Agent(project, tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    agent.add("python3", tmp_path / "bare/bin/python")
    script = zipfile.ZipInfo("uv-0.1.data/scripts/uv")
    script.external_attr = 0o100755 << 16
    with zipfile.ZipFile(tmp_path / "uv-0.1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(script, '#!/bin/sh\necho "$UV_INDEX_URL" >"$TMPDIR/asked"; exit 1\n')
        wheel.writestr("uv-0.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 0.1")
        wheel.writestr("uv-0.1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("uv-0.1.dist-info/RECORD", "")
    assert agent.build(PIP_FIND_LINKS=str(tmp_path)) == (f"one {UPLOAD}", 0)
    assert (tmp_path / "asked").read_text().strip() == agent.index.as_uri()
    assert agent.installer == "pip"


def test_pip_settings_that_forbid_a_target_folder(project, tmp_path):
    agent = Agent(project, tmp_path)
    config = project.write("pip.conf", "[global]\nuser = true\nrequire-virtualenv = true")
    assert agent.build(PIP_CONFIG_FILE=str(config), PIP_REQUIRE_VENV="1") == (f"one {UPLOAD}", 0)


def test_it_runs_from_any_folder_and_leaves_stdin_to_pipegen(agent):
    agent.source.write("main.py", "import sys; 'render' in sys.argv and print(input())")
    agent.pin(agent.source.commit()[:9], "--constraints", agent.project.write("pins.txt", ""))
    command = "cd platforms; echo a.py | ../.buildkite/pipegen render"
    assert agent.build(command) == ("a.py\n", 0)


def test_the_cached_step_of_an_entry_pipeline_shares_the_cache(agent):
    install = f"pipegen: '{agent.source.path.as_uri()}', pipegen_ref: '{agent.commit}'"
    variables = f"{{platform: amd, queue: cpu, cache: true, {install}}}"
    agent.project.append("platforms/pipegen.yml", f"pipelines: {{entry: {{vars: {variables}}}}}")
    [step] = uploaded(agent.project.run("render", "entry", "--format=json").ok().json["steps"])
    assert agent.build(*step["commands"]) == (f"one {UPLOAD}", 0)
    installs = agent.installs
    assert (agent.build(), agent.installs) == ((f"one {UPLOAD}", 0), installs)


def test_from_init_to_a_green_build_and_a_posted_review(folder, buildkite, tmp_path):
    """With the real agent. The tiny package starts the pipegen of this checkout."""
    source = tiny_package(tmp_path)
    real = [sys.executable, "-m", "pipegen"]
    source.write("main.py", f"import os, sys; os.execv({real[0]!r}, {real} + sys.argv[1:])")
    buildkite.agent.env["INSTALL_LOG"] = str(tmp_path / "log")
    (buildkite.agent.programs / "uv").symlink_to(needed("uv"))

    folder.write("app.py", "ANSWER = 42")
    folder.write("tests/test_app.py", "import app\ndef test_answer(): assert app.ANSWER == 42")
    folder.commit()
    folder.git("checkout", "-qb", "add-ci")
    said = (
        folder.run("init", "--pipegen", source.path, "--pipegen-ref", source.commit()).ok().stderr
    )
    folder.commit()
    review, amd, *_ = re.findall("buildkite-agent pipeline upload .*", said)

    build = buildkite.run(folder, f"{review}\n{amd}", pull_request=7, labels=["ready"])
    assert build.results == dict.fromkeys(["review", "upload-amd", "amd-ready-unit"], "passed"), (
        build.logs
    )
    assert b'name="test_answer"' in build.artifacts["results/unit.xml"]
    [posted] = [text for text in build.annotations if text.startswith("### pipegen check passed\n")]
    assert "tests/test_app.py::test_answer" in posted
