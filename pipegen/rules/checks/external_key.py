"""A dependency on a key that no upload has fails the build, and the job never runs.

This is what is left when the old bootstrap pipeline is deleted and its keys stay in the catalogue.
"""

from __future__ import annotations

from collections.abc import Iterator

from pipegen.buildkite.build_env import BuildEnv
from pipegen.catalog.files import ProjectFiles
from pipegen.findings import nearest
from pipegen.rules.facts.pipeline_files import keys_of, may_be_defined, tracked_keys
from pipegen.rules.model import ProjectScope, Reporter, Rule
from pipegen.yaml.location import Location

_A_LIKELY_RENAME = 0.8


def check_project(scope: ProjectScope, report: Reporter) -> None:
    declared = dict(_declared(scope.project.files))
    if not scope.tree or not declared:
        return
    keys = tracked_keys(scope.tree)
    keys.update(key for upload in scope.uploads.values() for key, _ in keys_of(upload.document))
    for location, key in declared.items():
        if not may_be_defined(BuildEnv(None).expand(key), keys):
            users = [
                subject
                for upload in scope.uploads.values()
                for subject in upload.subjects
                if any(edge.key == key for edge in subject.step.edges)
            ]
            message = f'no tracked pipeline file has a step with the key "{key}"'
            advice = "; a job that depends on it fails the build" if users else "; remove it"
            if meant := nearest(key, keys, _A_LIKELY_RENAME):
                advice = f'; did you mean "{meant}"?'
            report(location, message + advice, *users)


def _declared(files: ProjectFiles) -> Iterator[tuple[Location, str]]:
    """The settings, their `pipelines`, the platforms and the job files may all list keys."""
    for name in files.names("platforms"):
        file = Location(files.source(name))
        if "external_keys" not in file.source.text:
            continue
        named = [file.at("pipelines", key) for key in file.at("pipelines").node.by_key]
        for keys in (holder.at("external_keys") for holder in (file, *named)):
            if keys.exists():
                places = [keys.at(index) for index in keys.node.by_key] or [keys]
                yield from ((place, place.node.text) for place in places if place.node.text)


RULE = Rule(
    "external-key",
    "warning",
    "An entry of `external_keys` that no tracked pipeline file defines",
    check_project=check_project,
    needs_tree=True,
)
