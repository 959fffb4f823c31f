"""Which pipegen the launcher installs: by default, the one that is running."""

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
from pipegen.findings import refusal
from pipegen.repository.git import GitError, Repository

ASK_FOR_URL = "this pipegen has no git origin; name one with `init --pipegen URL`"

_UNPINNED = "HEAD moves with every push; set REF in the launcher to a commit"
_SCP_FORM = re.compile(r"([^/:]+):(?!//)(.+)")


class InstallSource(NamedTuple):
    url: str
    ref: str
    warnings: tuple[str, ...] = ()


def source_to_pin(address: str | None, ref: str | None) -> InstallSource | None:
    """The running pipegen fills in what is not given. None if the URL is unknown."""
    running = _running_source()
    if address is not None:
        given = _checked_url(address)
    elif running:
        given = running.url
    else:
        return None
    url, warnings = _without_credentials(given), []
    if url != given:
        warnings.append("the URL's credentials were left out; set them up in git on the agents")
    if url.startswith("file:"):
        warnings.append("only this machine has that folder; for others, edit URL in the launcher")
    if ref is None:
        ref = running.ref if running else "HEAD"
        warnings += running.warnings if running else [_UNPINNED]
    return InstallSource(url, ref, tuple(warnings))


def _checked_url(address: str) -> str:
    """The messages do not show the address, since it may hold a password."""
    url = _git_url(address, Path())
    if "://" not in url:
        examples = "https://HOST/pipegen.git or ssh://git@HOST/pipegen.git"
        raise refusal("bad-value", f"pipegen's address must be a git URL such as {examples}")
    if re.search(r"://.*/.*@|#", url):
        message = "--pipegen takes a URL with no @REF or # in its path; use --pipegen-ref for a ref"
        raise refusal("bad-value", message)
    return url


def _running_source() -> InstallSource | None:
    """None after an install from a wheel or an archive, which records no commit."""
    if origin := _of_clone(BUNDLED):
        return origin
    with suppress(metadata.PackageNotFoundError, ValueError, LookupError):
        record = json.loads(metadata.distribution("pipegen").read_text("direct_url.json") or "")
        if "subdirectory" in record:  # the launcher installs the top of a repository
            return None
        if record.get("vcs_info", {}).get("vcs") == "git":
            return InstallSource(
                _without_credentials(record["url"]), record["vcs_info"]["commit_id"]
            )
        if "dir_info" in record:
            return _of_clone(Path(url2pathname(urlsplit(record["url"]).path)))
    return None


def _git_url(address: str, folder: Path) -> str:
    """The URL for any of git's ways to name a repository. A relative path starts in `folder`."""
    address = address.removeprefix("git+")
    if scp := _SCP_FORM.fullmatch(address):
        return f"ssh://{scp[1]}/{scp[2].lstrip('/')}"
    if address and "://" not in address and os.path.isdir(folder / address):  # noqa: PTH112
        return (folder / address).resolve().as_uri()
    return address


def _without_credentials(url: str) -> str:
    """The launcher is committed, so it must hold no secret. An SSH user name is no secret."""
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
    if "://" not in (url := _git_url(address, clone.top)):
        return None  # the folder that it was cloned from is gone
    warning = f"no remote branch has the commit {commit[:12]}: push it before the first build"
    return InstallSource(
        _without_credentials(url), commit, () if is_pushed or not remote else (warning,)
    )
