"""Where the running pipegen came from, so that entry steps can install the same one."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pipegen.catalog.bundled import BUNDLED
from pipegen.repository.git import GitError, Repository

_SCP_FORM = re.compile(r"([^/:]+):(?!//)(.+)")


class InstallSource(NamedTuple):
    url: str
    commit: str
    warning: str = ""


def running_origin() -> InstallSource | None:
    """None after an install from a wheel or an archive, which records no commit."""
    if origin := _of_clone(BUNDLED):
        return origin
    with suppress(metadata.PackageNotFoundError, ValueError, LookupError):
        record = json.loads(metadata.distribution("pipegen").read_text("direct_url.json") or "")
        if "subdirectory" in record:  # an entry step installs the top of a repository
            return None
        if record.get("vcs_info", {}).get("vcs") == "git":
            return InstallSource(
                without_credentials(record["url"]), record["vcs_info"]["commit_id"]
            )
        if "dir_info" in record:
            return _of_clone(Path(url2pathname(urlsplit(record["url"]).path)))
    return None


def git_url(address: str, folder: Path) -> str:
    """The URL for any of git's ways to name a repository. A relative path starts in `folder`."""
    address = address.removeprefix("git+")
    if scp := _SCP_FORM.fullmatch(address):
        return f"ssh://{scp[1]}/{scp[2].lstrip('/')}"
    if address and "://" not in address and os.path.isdir(folder / address):  # noqa: PTH112
        return (folder / address).resolve().as_uri()
    return address


def without_credentials(url: str) -> str:
    """An entry step is committed and shown on the build's page. An SSH user name is no secret."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    user = login.partition(":")[0] if scheme == "ssh" else ""
    return f"{scheme}://{user and f'{user}@'}{host}{slash}{re.split('[?#]', path)[0]}"


def _of_clone(folder: Path) -> InstallSource | None:
    try:
        clone = Repository.around(folder)
        if clone.top != folder.resolve() or not (commit := clone.commit("HEAD")):
            return None  # the repository is another project's, with pipegen installed inside it
        remotes = clone.run("remote").decode().split()
        remote = "origin" if "origin" in remotes else next(iter(remotes), None)
        address = clone.run("config", f"remote.{remote}.url").decode().strip() if remote else "."
        is_pushed = clone.run("branch", "--remotes", "--contains", commit)
    except (GitError, OSError):
        return None
    if "://" not in (url := git_url(address, clone.top)):
        return None  # the folder that it was cloned from is gone
    warning = f"no remote branch has the commit {commit[:12]}: push it before the first build"
    return InstallSource(
        without_credentials(url), commit, "" if is_pushed or not remote else warning
    )
