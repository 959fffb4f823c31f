"""Builds, jobs and artifacts as Buildkite's REST API records them, and where it keeps them."""

from __future__ import annotations

import hashlib
import ipaddress
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictInt, ValidationError

from pipegen.data import dotted
from pipegen.findings import Finding, PipegenError, refusal

DEFAULT_API = "https://api.buildkite.com"
LARGEST_JSON = 64 << 20  # a build of 4,000 jobs, with room for 16 kB each

_SITE = "buildkite.com"
_SLUG = r"([A-Za-z0-9][\w.-]*)"
_BUILD = r"/builds/([0-9]{1,12})(?:/.*)?"
_PAGE_PATH = re.compile(rf"/{_SLUG}/{_SLUG}{_BUILD}", re.ASCII)
_API_PATH = re.compile(rf"/v2/organizations/{_SLUG}/pipelines/{_SLUG}{_BUILD}", re.ASCII)

_PLAINER_ERRORS = {"model_type": "expected an object", "tuple_type": "expected a list"}

_Small = Annotated[StrictInt, Field(ge=0, lt=1_000_000)]


class _Record(BaseModel):
    """Only the fields that pipegen reads. The API has many more, and adds to them."""

    model_config = ConfigDict(frozen=True, extra="ignore")


R = TypeVar("R", bound=_Record)


class JobRecord(_Record):
    id: str | None = None
    type: str | None = None
    name: str | None = None
    step_key: str | None = None
    state: str | None = None
    exit_status: StrictInt | None = None
    soft_failed: bool | None = None
    signal_reason: str | None = None
    broken_reason: str | None = None
    retried: bool | None = None
    retried_in_job_id: str | None = None
    retries_count: _Small | None = None
    retry_source: Any = None
    parallel_group_index: _Small | None = None
    parallel_group_total: _Small | None = None
    matrix: Any = None
    command: str | None = None
    agent_query_rules: tuple[str, ...] | None = None
    web_url: str | None = None
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None

    @property
    def is_superseded(self) -> bool:
        return bool(self.retried or self.retried_in_job_id)

    @property
    def seconds(self) -> float | None:
        """None if the start or the finish is missing, or if they are in the wrong order."""
        if self.started_at and self.finished_at and self.started_at <= self.finished_at:
            return (self.finished_at - self.started_at).total_seconds()
        return None


class BuildRecord(_Record):
    number: StrictInt
    state: str
    commit: str
    jobs: tuple[JobRecord, ...]
    branch: str | None = None
    web_url: str | None = None
    env: Any = None
    meta_data: Any = None

    def variable(self, name: str) -> str | None:
        """The value of a variable in this build, if the record shows it."""
        given = self.env.get(name) if isinstance(self.env, dict) else None
        return {
            "BUILDKITE_BRANCH": self.branch,
            "BUILDKITE_BUILD_NUMBER": str(self.number),
            "BUILDKITE_COMMIT": self.commit,
        }.get(name, given if isinstance(given, str) else None)


class ListedBuild(_Record):
    """An entry in a pipeline's list of builds."""

    number: StrictInt
    state: str
    commit: str
    branch: str | None = None
    blocked: bool | None = None
    source: str | None = None
    pull_request: Any = None

    def is_passed_push_to(self, branch: str) -> bool:
        # A blocked build can have the state "passed", and a fork's branch can have any name.
        # A scheduled, triggered or manual build may have run other jobs than a push does.
        is_push = self.source in (None, "webhook") and not self.pull_request
        return is_push and self.branch == branch and self.state == "passed" and not self.blocked


class ArtifactRecord(_Record):
    job_id: str
    path: str
    state: str
    id: str | None = None
    file_size: StrictInt | None = None
    sha1sum: str | None = None
    sha256sum: str | None = None
    download_url: str | None = None


class Digest:
    """The size and checksums of an artifact's content."""

    def __init__(self) -> None:
        self.size = 0
        self.sha1 = hashlib.sha1(usedforsecurity=False)
        self.sha256 = hashlib.sha256()

    def update(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.sha1.update(chunk)
        self.sha256.update(chunk)

    def damage(self, record: ArtifactRecord) -> str | None:
        """How the content differs from what the agent recorded when it uploaded the file."""
        for name, recorded, actual in (
            ("SHA-256", record.sha256sum, self.sha256),
            ("SHA-1", record.sha1sum, self.sha1),
        ):
            if recorded and recorded.lower() != actual.hexdigest():
                return f"does not match its {name} checksum"
        if record.file_size not in (None, self.size):
            return f"has {self.size} bytes, not the recorded {record.file_size}"
        return None


class UnavailableError(Exception):
    """One artifact cannot be read. The message says why."""


class Receiver(Protocol):
    def update(self, chunk: bytes) -> None: ...


T = TypeVar("T", bound=Receiver)


class Storage(Protocol):
    def read(self, artifact: ArtifactRecord, receiver: type[T]) -> T:
        """A new `receiver` that has been given the content. May raise `UnavailableError`."""


@dataclass(frozen=True)
class Artifacts:
    """A build's artifacts, wherever they are kept."""

    records: Sequence[ArtifactRecord]
    storage: Storage


@dataclass(frozen=True)
class BuildAddress:
    organization: str
    pipeline: str
    number: int

    @property
    def api_path(self) -> str:
        return f"{builds_path(self.organization, self.pipeline)}/{self.number}"

    def __str__(self) -> str:
        return f"{self.organization}/{self.pipeline}/builds/{self.number}"


def builds_path(organization: str, pipeline: str) -> str:
    return f"/v2/organizations/{quote(organization, '')}/pipelines/{quote(pipeline, '')}/builds"


def api_root(url: str) -> str:
    """`url` without its `/v2`. Refuses an address that is not safe for a token."""
    scheme, host, port = origin(url)
    if not host or not (scheme == "https" or (scheme == "http" and _is_loopback(host))):
        message = "the API's address must start with https://, or with http:// on this machine"
        raise refusal("bad-url", message)
    bracketed = f"[{host}]" if ":" in host else host
    return f"{scheme}://{bracketed}:{port}{urlsplit(url).path.rstrip('/').removesuffix('/v2')}"


def build_address(url: str, root: str) -> BuildAddress:
    """The build that a page's or the API's URL names. The URL itself is never fetched."""
    _, host, _ = origin(url)
    if host != _SITE and origin(url) != origin(root):
        # The rest of the URL stays out of the message, since it may hold a secret.
        message = (
            f'"{host}" is neither {_SITE} nor the API ({root}), so it gets no token;'
            " for another API, give --api-url"
        )
        raise refusal("bad-url", message)
    path = urlsplit(url).path
    if not (match := _API_PATH.search(path) or _PAGE_PATH.fullmatch(path)):
        message = f"{path} is not a build; expected https://{_SITE}/ORG/PIPELINE/builds/NUMBER"
        raise refusal("bad-url", message)
    return BuildAddress(match[1], match[2], int(match[3]))


def origin(url: str) -> tuple[str, str, int]:
    """The scheme, host and port; all empty for text that is no URL."""
    try:
        parts = urlsplit(url)
        port = parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return "", "", 0
    return parts.scheme, parts.hostname or "", port


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_json(name: str, content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise _bad(name, f"not JSON: {error.msg}", error.lineno, error.colno) from None
    except (ValueError, RecursionError):
        raise _bad(name, "not JSON that can be read") from None


def parse_build(name: str, data: Any) -> BuildRecord:
    if not isinstance(data, dict):
        what = "a list; give each build by itself" if isinstance(data, list) else "a single value"
        raise _bad(name, f"not a Buildkite build, but {what}")
    if "jobs" not in data and isinstance(message := data.get("message"), str) and len(data) == 1:
        raise _bad(name, f'not a Buildkite build, but an error from the API: "{message[:200]}"')
    return _validated(BuildRecord, data, name, "a Buildkite build")


def parse_list(record: type[R], name: str, data: Any, of_what: str) -> list[R]:
    if not isinstance(data, list):
        raise _bad(name, f"not a list of {of_what}")
    return [_validated(record, entry, name, f"a list of {of_what}") for entry in data]


def _validated(record: type[R], data: Any, name: str, wanted: str) -> R:
    try:
        return record.model_validate(data)
    except ValidationError as error:
        errors = error.errors()
    missing = [dotted(entry["loc"]) for entry in errors if entry["type"] == "missing"]
    reason = _PLAINER_ERRORS.get(errors[0]["type"]) or errors[0]["msg"].lower()
    first = f"{dotted(errors[0]['loc']) or 'an entry'}: {reason}"
    raise _bad(name, f"not {wanted}: " + (f"it has no {', '.join(missing)}" if missing else first))


def _bad(name: str, message: str, line: int = 1, column: int = 1) -> PipegenError:
    return PipegenError([Finding(name, line, column, "error", "bad-build", message)])
