"""An artifact glob that cannot match as Buildkite reads it. The job still passes."""

from __future__ import annotations

import re
from functools import lru_cache

from pipegen.buildkite.globs import GlobError, artifact_globs, compile_glob
from pipegen.buildkite.interpolation import InterpolationError, interpolate
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.data import listed
from pipegen.jobscript.container import DOCKER_WORKDIR
from pipegen.rules.facts.scripts import own_commands
from pipegen.rules.model import Reporter, Rule, StepContext, Upload

# Habits from the shell and from other glob languages.
_HABITS = {
    r"\[[^]]*\w-\w[^]]*\]": "has a range, and Buildkite has none: [0-9] is 0, - or 9",
    r"\[!": "negates with [!…], which Buildkite spells [^…]",
    r"^!": "starts with !, but Buildkite has no exclusions",
    r"[@+!?]\([^)]*\)|\*\([^)]*\|": "is an extended glob; write {a,b}",
    r"\{\w+\.\.\w+\}": "has a sequence, and Buildkite has none; list the values",
    r"\{[^}]*, ": "has a space after a comma in {…}, which counts as part of the name",
    r"/$": "names a folder, and only files are uploaded; add **/*",
    r"\$\(|`": "has a command in it, and no shell reads artifact_paths",
}
_BRACES = re.compile(r"\{[^{}]*\}|\[[^]]*\]")
_SEVERAL = re.compile(r",|\n|\*[^\s*]*\s+\S*[*/]")
_RUN_TIME_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        field = "artifacts" if "artifacts" in job.step.fields else "artifact_paths"
        for index, entry in enumerate(listed(job.step.fields.get(field))):
            for glob in artifact_globs(entry):
                if fault := _fault(glob, job):
                    report(job.at(field, index), f'"{glob}" {fault}', job)
                elif "mkdir" in job.script.text and glob in _folders_made(job, upload):
                    message = f'"{glob}" names a folder, and only files are uploaded; add /**/*'
                    report(job.at(field, index), message, job)


def _fault(written: str, job: StepContext) -> str | None:
    try:
        glob = MATRIX_TOKEN.sub("x", interpolate(written, lambda name: "x"))
        compile_glob(glob)
    except InterpolationError:
        return None  # bad-interpolation reports it
    except GlobError as error:
        return f"is not a glob, which fails the job: {error}"
    if habit := _habit(glob):
        return habit
    for name in _RUN_TIME_VARIABLE.findall(glob):
        # Pipelines in production do name their step's own variables here.
        if name not in job.env and name not in job.build_env.values:
            return f"needs ${name} at run time, and no shell reads artifact_paths"
    if glob.startswith(f"{DOCKER_WORKDIR}/") and DOCKER_WORKDIR in job.script.mounts:
        return f"is inside the container, and the upload runs outside; leave out {DOCKER_WORKDIR}/"
    return None


@lru_cache(maxsize=1024)
def _habit(glob: str) -> str | None:
    """A mistake that comes from the globs of a shell."""
    if habit := next((why for sign, why in _HABITS.items() if re.search(sign, glob)), None):
        return habit
    if _SEVERAL.search(_outside_braces(glob)):
        return "is read as one glob; separate globs with ; or make a list"
    return None


def _outside_braces(glob: str) -> str:
    while _BRACES.search(glob):
        glob = _BRACES.sub("", glob)
    return glob


def _folders_made(job: StepContext, upload: Upload) -> set[str]:
    commands = (command for command in own_commands(job, upload) if command.name == "mkdir")
    return {
        word.rstrip("/")
        for command in commands
        for word in command.texts[1:]
        if word in command.text
    }


RULE = Rule(
    "artifact-glob", "error", "An artifact glob that cannot match as Buildkite reads it", check
)
