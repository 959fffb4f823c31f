"""The entry step's commands, on a host that has only Python and git. They need a package index."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from pipegen.buildkite.interpolation import interpolate
from pipegen.starter.entry_steps import launcher_text

REPOSITORY = Path(__file__).resolve().parents[1]
_OPTIONS = ["--level", "nightly", "--dry-run"]


def entry_commands(project: Path, scratch: Path) -> dict[str, list[str]]:
    """`old` makes a venv with pip. `cold` and `warm` are the step that `init` writes."""
    tools, cache = scratch / "tools", scratch / "cache"
    tools.mkdir()
    python = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}")
    (tools / "python3").symlink_to(python)
    (tools / "git").symlink_to(shutil.which("git"))
    host = f"export PATH={shlex.quote(str(tools))}:/usr/bin:/bin; cd {shlex.quote(str(project))}\n"
    # pip keeps its own downloads between builds, as it does on a real agent.
    keep = f"export XDG_CACHE_HOME={shlex.quote(str(cache))}\n"
    empty = 'rm -rf "$XDG_CACHE_HOME/pipegen"\n'
    commit = _output("git", "-C", str(REPOSITORY), "rev-parse", "HEAD").strip()
    launcher = scratch / "launcher"
    launcher.write_text(launcher_text(REPOSITORY.as_uri(), commit, ""))
    old = _without_cache(scratch, commit)
    new = shlex.join(["python3", str(launcher), "upload", "cuda", *_OPTIONS])
    scripts = {"old": keep + old, "cold": keep + empty + new, "warm": keep + new}
    return {name: ["bash", "-e", "-c", host + script] for name, script in scripts.items()}


def _without_cache(scratch: Path, commit: str) -> str:
    variables = {
        "platform": "cuda",
        "queue": "cpu",
        "options": _OPTIONS,
        "pipegen": REPOSITORY.as_uri(),
        "pipegen_ref": commit,
    }
    settings = {"version": 1, "levels": ["any"], "pipelines": {"entry": {"vars": variables}}}
    folder = scratch / "entry/platforms"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pipegen.yml").write_text(json.dumps(settings))
    (folder / "cuda.yml").write_text("hardware: {}")
    render = (sys.executable, "-m", "pipegen", "-C", str(folder), "render", "entry")
    [step] = json.loads(_output(*render, "--format=json"))["steps"]
    return interpolate("\n".join(step["commands"]), {}.get)


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout
