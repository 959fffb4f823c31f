"""Models become files in memory, so that they go through the same load as files on disk."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.jobs import JobFile
from pipegen.catalog.load import SETTINGS_NAME
from pipegen.catalog.model import FileModel
from pipegen.catalog.platforms import Platform
from pipegen.catalog.settings import Settings
from pipegen.data import without
from pipegen.findings import refusal


def files_from_models(
    settings: Settings,
    platforms: Mapping[str, Platform],
    job_files: Iterable[JobFile],
    beside: ProjectFiles,
) -> ProjectFiles:
    """The templates and timings of `beside` are kept, and its YAML files are replaced."""
    models: dict[str, FileModel] = {SETTINGS_NAME: Settings.model_validate(settings)}
    for name, platform in platforms.items():
        if not name or "/" in name or name.lower() == SETTINGS_NAME:
            raise refusal("bad-name", f'"{name}" cannot be the name of a platform')
        models[name] = Platform.model_validate(platform)
    job_files = list(job_files)
    digits = len(str(len(job_files)))  # files are read in the order of their names
    for index, file in enumerate(job_files):
        models[f"jobs/{index:0{digits}}"] = JobFile.model_validate(file)
    written = {f"platforms/{name}.yml": model.to_yaml().encode() for name, model in models.items()}
    return ProjectFiles(beside.root, without(beside.contents, *beside.names("platforms")) | written)
