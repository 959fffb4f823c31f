"""Builds that were saved as files, and the artifacts beside them.

For `7.json`, the list is `7.artifacts.json` and the files are `7.artifacts/JOB_ID/PATH`.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipegen.builds import rest
from pipegen.builds.rest import ArtifactRecord, Artifacts, BuildRecord, UnavailableError
from pipegen.findings import refusal


def saved_build(path: Path) -> BuildRecord:
    return rest.parse_build(str(path), _json(path))


def artifact_list_of(path: Path) -> Path:
    return path.with_suffix(".artifacts.json")


def saved_artifacts(path: Path) -> Artifacts:
    listing = artifact_list_of(path)
    records = rest.parse_list(ArtifactRecord, str(listing), _json(listing), "artifacts")
    return Artifacts(records, _Folder(listing.with_suffix("")))


def _json(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(rest.LARGEST_JSON + 1)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {path}: {error.strerror}") from None
    if len(content) > rest.LARGEST_JSON:
        raise refusal("input-limit", f"{path} is larger than {rest.LARGEST_JSON >> 20} MiB")
    return rest.parse_json(str(path), content)


@dataclass(frozen=True)
class _Folder:
    path: Path

    def read(self, artifact: ArtifactRecord, receiver: type[rest.T]) -> rest.T:
        path, result = self.path / artifact.job_id / artifact.path, receiver()
        try:
            if not path.resolve().is_relative_to(self.path.resolve()):
                raise UnavailableError(f"its path leads out of {self.path}")
            if not path.is_file():
                raise UnavailableError(f"there is no file {path}")
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    result.update(chunk)
        except (OSError, ValueError, RuntimeError) as error:  # a NUL in the path, or a link loop
            raise UnavailableError(str(error)) from None
        return result
