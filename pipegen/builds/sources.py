"""The builds that a user names, as saved files or URLs, and the JUnit reports of their jobs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pipegen import limits
from pipegen.builds import rest, saved
from pipegen.builds.junit import JunitReport
from pipegen.builds.rest import ArtifactRecord, Artifacts, BuildRecord, UnavailableError
from pipegen.findings import refusal

if TYPE_CHECKING:
    from pipegen.builds.client import Client

Reports = dict[str | None, list[JunitReport | None]]
"""By job id. None stands for a report that could not be read."""


@dataclass(frozen=True)
class Builds:
    api_root: str
    """From `rest.api_root`."""
    token: str
    seconds: int
    """The time limit of each request."""
    note: Callable[[str], None]
    progress: Callable[[str], None]
    """Shows what is being downloaded. Empty text takes that away."""

    def build(self, source: str) -> BuildRecord:
        if "://" not in source:
            return saved.saved_build(Path(source))
        address = rest.build_address(source, self.api_root)
        return self.client.build(address)

    def artifacts(self, source: str, build: BuildRecord) -> Artifacts | None:
        """None for a saved build that has no artifacts beside it, if they cannot be fetched."""
        url = source
        if "://" not in source:
            if os.path.lexists(saved.artifact_list_of(Path(source))):
                return saved.saved_artifacts(Path(source))
            if not (build.web_url and self.token):
                return None
            url = build.web_url
        address = rest.build_address(url, self.api_root)
        return Artifacts(self.client.artifacts(address), self.client)

    def reports(
        self, source: str, build: BuildRecord, job_ids: Collection[str | None]
    ) -> Reports | None:
        """The reports among these jobs' `*.xml` artifacts. None as for `artifacts`."""
        if not (artifacts := self.artifacts(source, build)):
            return None
        # A job may upload one file under two names.
        wanted = {
            (artifact.job_id, artifact.sha1sum or artifact.path): artifact
            for artifact in artifacts.records
            if artifact.job_id in job_ids and artifact.path.lower().endswith(".xml")
        }
        reports: Reports = {}
        for number, artifact in enumerate(wanted.values(), 1):
            shown = f"downloading the reports of build {build.number}: {number}/{len(wanted)}"
            try:
                self.progress(shown)
                report: JunitReport | None = _download(artifact, artifacts)
            except UnavailableError as error:
                self.progress("")
                self.note(f"{artifact.path} is left out: {error}")
                report = None
            finally:
                self.progress("")
            if report is None or report.is_junit:
                reports.setdefault(artifact.job_id, []).append(report)
        return reports

    @cached_property
    def client(self) -> Client:
        if not self.token:
            raise refusal("bad-token", "set BUILDKITE_API_TOKEN to fetch a build")
        from pipegen.builds.client import Client  # only a fetch pays for httpx

        return Client(self.api_root, self.token, self.seconds, self.note)


def is_build(source: str) -> bool:
    """Whether a source names a build, and not a JUnit file."""
    return "://" in source or Path(source).suffix.lower() == ".json"


def where_artifacts_come_from(source: str) -> str:
    listing = saved.artifact_list_of(Path(source))
    return f"{listing}, or else a web_url in {source} and BUILDKITE_API_TOKEN to fetch them"


def _download(artifact: ArtifactRecord, artifacts: Artifacts) -> JunitReport:
    """The result may be other XML, such as a coverage report."""
    if artifact.state != "finished":
        raise UnavailableError(f"its state is {artifact.state}")
    if (artifact.file_size or 0) > limits.JUNIT_DOWNLOAD_BYTES:
        raise UnavailableError("it is too large")
    download = artifacts.storage.read(artifact, _Download)
    if damage := download.damage(artifact):
        raise UnavailableError(f"the download {damage}")
    report = download.report
    report.name = artifact.path
    if not report.root and (finding := report.why_not_junit):
        raise UnavailableError(finding.message)
    return report


class _Download(rest.Digest):
    def __init__(self) -> None:
        super().__init__()
        self.report = JunitReport("")

    def update(self, chunk: bytes) -> None:
        super().update(chunk)
        self.report.update(chunk)
