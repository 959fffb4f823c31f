#!/usr/bin/env python3
"""Run the pinned pipegen with the given arguments. If it is not in the cache, install it first.

`pipegen init` wrote this file. It needs Python 3.10 or later, and git.
The cache is $XDG_CACHE_HOME/pipegen, or ~/.cache/pipegen. Several agents can share it.
"""

# ruff: noqa: E402
import os
import sys

URL = "https://HOST/pipegen.git"
REF = "HEAD"  # a commit, tag or branch; change it to upgrade
CONSTRAINTS = ""  # a pip constraints file that pins the dependencies, relative to this folder

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("pipegen needs Python 3.10 or later, and python3 is " + sys.version.split()[0])
if __name__ == "__main__" and not sys.flags.isolated:
    # Start again in isolation, so that no module of the checkout or of the machine is imported.
    os.execv(sys.executable, [sys.executable, "-ISB", *sys.argv])

import hashlib
import re
import runpy
import shutil
import subprocess
import sysconfig
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

UNUSED_DAYS = 30
"""An install that nobody has used for this long is removed."""

UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "cert": "SSL_CERT_FILE",
    "proxy": "HTTPS_PROXY",
}
"""uv does not read pip's settings, so it gets them in these variables."""

PIP_VARIABLES = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_REQUIRE_VENV": "0"}
"""With any of these settings on, pip refuses to install into a folder."""

PYTHON = [sys.executable, "-I"]


def main() -> None:
    constraints = Path(__file__).resolve().parent / CONSTRAINTS if CONSTRAINTS else None
    if constraints and not constraints.is_file():
        sys.exit(f"cannot read {constraints}")
    with tempfile.TemporaryDirectory() as scratch:
        pin = Pin(find_commit(), constraints, Path(scratch))
        folder = None
        with suppress(OSError, RuntimeError):  # there is no home, or it cannot be written
            home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            folder = from_cache(pin, Path(home, "pipegen").absolute())
        folder = folder or pin.install(Path(scratch))
        if not folder:
            sys.exit(f"cannot install pipegen from {URL}")
        sys.path.insert(0, str(folder))
        runpy.run_module("pipegen", run_name="__main__")


def find_commit() -> str:
    """A branch or a tag may move, so it is looked up every time."""
    if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", REF):
        return REF
    # `^{}` names the commit of an annotated tag.
    names = [f"{REF}^{{}}", REF, f"refs/tags/{REF}^{{}}", f"refs/tags/{REF}", f"refs/heads/{REF}"]
    listing = run(["git", "ls-remote", "--", URL, *names])
    commits = {name: commit for commit, name in map(str.split, listing.stdout.splitlines())}
    for name in names:
        if name in commits:
            return commits[name]
    if listing.returncode == 0 and re.fullmatch("[0-9a-f]{7,}", REF):
        return REF  # a shortened commit
    sys.exit(f"cannot find {REF} in {URL}")


class Pin:
    """One commit of pipegen, for this Python and these constraints."""

    def __init__(self, commit: str, constraints: Path | None, scratch: Path) -> None:
        self.requirement = f"git+{URL}@{commit}"
        # uv splits a path at its spaces, and a URL has none.
        self.options = ["--quiet", *(["-c", constraints.as_uri()] if constraints else [])]
        self.scratch = scratch
        python = (sys.version, sysconfig.get_platform(), sys.base_prefix)
        facts = (URL, commit, constraints.read_bytes() if constraints else "", *python)
        self.key = hashlib.sha256(repr(facts).encode()).hexdigest()[:20]

    def folder_name(self, folder: Path) -> str:
        """The name ends in a checksum of the files, so that a damaged install is noticed."""
        checksum = 0
        with suppress(OSError):
            for file in sorted(path for path in folder.rglob("*") if path.is_file()):
                checksum = zlib.crc32(bytes(file.relative_to(folder)) + file.read_bytes(), checksum)
        return f"{self.key}-{checksum:08x}"

    def install(self, parent: Path) -> Path | None:
        """The folder gets its name last, so that nobody uses half an install."""
        for installer, variables in self.installers():
            new = Path(tempfile.mkdtemp(prefix="new-", dir=parent))
            command = [*installer, *self.options, "--target", str(new), self.requirement]
            if run(command, variables).returncode == 0 and works(new):
                run([*PYTHON, "-S", "-m", "compileall", "-q", str(new / "pipegen")])
                with suppress(OSError):  # another agent was faster
                    return new.rename(parent / self.folder_name(new))
                return new
            shutil.rmtree(new, ignore_errors=True)
        return None

    def installers(self) -> Iterator[tuple[list[str], dict[str, str]]]:
        """Commands to try, with their variables: uv, which is several times faster, then pip."""
        pip, settings = find_pip(self.scratch)
        pip += ["install", "--no-compile", "--no-cache-dir", "--no-warn-conflicts"]
        if "no-index" not in settings and (uv := shutil.which("uv") or self.fetch_uv(pip)):
            variables = {
                variable: settings[name].replace("\\n", " ").strip()
                for name, variable in UV_VARIABLES.items()
                if name in settings and variable not in os.environ
            }
            options = ["--no-config", "--no-cache", "--python", sys.executable]
            yield [uv, "pip", "install", *options], variables
        yield pip, PIP_VARIABLES

    def fetch_uv(self, pip_install: list[str]) -> str | None:
        folder = self.scratch / "uv"
        wanted = ["--only-binary=:all:", "--target", str(folder), "uv<1"]
        run([*pip_install, *self.options, *wanted], PIP_VARIABLES)
        return shutil.which("uv", path=folder / "bin")


def from_cache(pin: Pin, cache: Path) -> Path | None:
    cache.mkdir(parents=True, exist_ok=True)
    for folder in cache.glob(f"{pin.key}-*"):
        if folder.name == pin.folder_name(folder):
            with suppress(OSError):
                os.utime(folder)  # it is in use
            return folder
        shutil.rmtree(folder, ignore_errors=True)
    for folder in cache.iterdir():
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - UNUSED_DAYS * 24 * 60 * 60:
                shutil.rmtree(folder)
    return pin.install(cache) if os.access(cache, os.W_OK) else None


def find_pip(scratch: Path) -> tuple[list[str], dict[str, str]]:
    """The command and its settings. A Python without pip gets one in a new environment."""
    pip = [*PYTHON, "-m", "pip", "--disable-pip-version-check"]
    listing = run([*pip, "config", "list"], stderr=subprocess.DEVNULL)
    if listing.returncode != 0 and run([*PYTHON, "-m", "venv", str(scratch)]).returncode == 0:
        pip[0] = str(scratch / "bin/python")
        listing = run([*pip, "config", "list"])
    settings: dict[str, str] = {}
    for section in ("global", "install", ":env:"):  # a later one wins
        settings.update(re.findall(rf"^{section}\.(.+?)='(.*)'$", listing.stdout, re.MULTILINE))
    return pip, settings


def works(folder: Path) -> bool:
    """Run pipegen once. That also compiles the modules that it imports."""
    code = "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); runpy.run_module('pipegen')"
    return run([*PYTHON, "-S", "-c", code, str(folder), "--example", "list"]).returncode == 0


def run(
    command: list[str], variables: dict[str, str] | None = None, stderr: int | None = None
) -> subprocess.CompletedProcess[str]:
    """Stdin and stdout belong to pipegen, so the command gets neither."""
    return subprocess.run(
        command,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    )


if __name__ == "__main__":
    main()
