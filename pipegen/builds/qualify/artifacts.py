"""Whether jobs left the artifacts that they declare, and whether those are intact."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipegen.buildkite.globs import GlobError, artifact_globs, compile_glob
from pipegen.buildkite.interpolation import interpolate, variables
from pipegen.buildkite.steps import with_cell
from pipegen.builds.qualify.runs import JobRun
from pipegen.builds.rest import ArtifactRecord, Artifacts, BuildRecord, Digest, UnavailableError


@dataclass(frozen=True)
class BadArtifact:
    job: str
    path: str
    """A glob, or the path of one artifact."""
    problem: str


@dataclass(frozen=True)
class ArtifactCheck:
    verified: int
    faults: tuple[BadArtifact, ...]


def check_artifacts(
    build: BuildRecord, runs: Sequence[JobRun], artifacts: Artifacts
) -> ArtifactCheck:
    """Only the uploads of a job's last attempt count."""
    by_job: dict[str | None, list[ArtifactRecord]] = {}
    for record in artifacts.records:
        by_job.setdefault(record.job_id, []).append(record)
    # The shards of a job with `shard` are checked together, since any of them may write a file.
    uploads: dict[object, tuple[JobRun, list[ArtifactRecord]]] = {}
    for run in runs:
        if run.last and run.last.finished_at:
            is_split = run.job.planned and run.job.planned.spec.shard
            whole = replace(run, part="") if is_split else run
            _, records = uploads.setdefault(run.job if is_split else id(run), (whole, []))
            records += by_job.get(run.last.id, ())
    verified, faults = 0, []
    for run, records in uploads.values():
        declared: dict[ArtifactRecord, None] = {}
        for glob in _globs(run):
            matches = _matching(_as_stored(glob, build), records)
            finished = [match for match in matches if match.state == "finished"]
            declared.update(dict.fromkeys(finished))
            if not finished:
                nearest = f"; {matches[0].path} is {matches[0].state}" if matches else ""
                faults.append(BadArtifact(run.name, glob, f"no finished artifact{nearest}"))
        for record in declared:
            if problem := _damage(record, artifacts):
                faults.append(BadArtifact(run.name, record.path, problem))
            else:
                verified += 1
    return ArtifactCheck(verified, tuple(faults))


def _globs(run: JobRun) -> Iterator[str]:
    written = artifact_globs(run.job.step.fields.get("artifact_paths"))
    return (with_cell(glob, run.cell) for glob in written)


def _as_stored(glob: str, build: BuildRecord) -> str:
    """The glob for paths as the agent records them. An unknown variable matches anything."""
    unknown = {v.name: "**" for v in variables(glob) if v.operator not in (":-", "-")}
    pattern = interpolate(glob, lambda name: build.variable(name) or unknown.get(name))
    if pattern.startswith("~/"):
        return f"**{pattern[1:]}"
    return "/".join(part for part in pattern.split("/") if part not in ("", "."))


def _matching(pattern: str, records: Iterable[ArtifactRecord]) -> list[ArtifactRecord]:
    try:
        glob = compile_glob(pattern)
    except GlobError:
        return []
    return [record for record in records if glob.matches(record.path.replace("\\", "/"))]


def _damage(record: ArtifactRecord, artifacts: Artifacts) -> str | None:
    if not record.sha1sum and not record.sha256sum:
        return "no checksum is recorded"
    try:
        return artifacts.storage.read(record, Digest).damage(record)
    except UnavailableError as error:
        return f"cannot be read: {error}"
