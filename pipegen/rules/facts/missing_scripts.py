"""The scripts that a job runs, although neither the repository nor the job provides them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from pipegen.buildkite.known_plugins import plugin_name
from pipegen.buildkite.steps import plugins
from pipegen.data import listed
from pipegen.inventory.files import Files, base_name
from pipegen.jobscript.script import plain_script
from pipegen.repository.tree import Tree
from pipegen.rules.facts.scripts import may_be_made
from pipegen.rules.model import StepContext, Upload
from pipegen.shell.calls import Call, Launcher, Word
from pipegen.shell.programs import CONDITIONS, SHELL, is_pytest, only_prints

_INTERPRETERS = {
    "node": (".js", ".mjs", ".cjs"),
    "ruby": (".rb",),
    "perl": (".pl",),
    "julia": (".jl",),
    "Rscript": (".R",),
    "": (".py", ".sh"),  # as in `$PYTHON train.py`
}
_RUNS_PYTHON_FILES = (
    "python",
    "torchrun",
    "uv run",
    "coverage run",
    "accelerate launch",
    "deepspeed",
)
_BRINGS_ANY_FILE = re.compile(
    r"tar (?:-?[a-z]*x|.* (?:-[a-z]*x|--extract))|unzip|patch"
    r"|git (?:checkout|switch|pull|apply|merge|reset)"
)
_MAKES_NO_SCRIPT = re.compile(
    r"(?:cd|pushd|popd|export|set|unset|for|chmod|mkdir|rm|pwd|env|(?:uv )?pip3?|apt-get)(?: |$)"
)
_PLUGINS_WITHOUT_FILES = re.compile(
    r"docker|kubernetes|artifacts|ecr|julia|.*(?:login|secrets?|auth|collector|annotate|summary)"
)
_OTHER_CHECKOUT = {"BUILDKITE_REPO", "BUILDKITE_SKIP_CHECKOUT"}
_files = lru_cache(maxsize=8)(Files)


class MissingScript(NamedTuple):
    call: Call
    path: str
    namesakes: list[str]
    """The tracked files with the same name."""


def missing_scripts(job: StepContext, upload: Upload, tree: Tree) -> Iterator[MissingScript]:
    cells = job.script.for_each_cell() if "{{" in job.script.text else [job.script]
    for script in cells if _sees_only_the_checkout(job, upload) else ():
        calls = list(upload.scripts.trace(script).commands())
        # A wrapper's container is only trusted to start in the checkout. It may have other files.
        if not (script.wrapper and any(map(_is_in_an_image, calls))):
            yield from _missing_in(calls, tree)


def missing_wrapper(job: StepContext, upload: Upload, tree: Tree) -> Iterator[MissingScript]:
    """A wrapper that cannot be followed is not in the job's trace."""
    if (wrapper := job.script.wrapper) and _sees_only_the_checkout(job, upload):
        calls = upload.scripts.trace(plain_script(wrapper.command)).commands()
        yield from _missing_in([call for call in calls if not call.place.file], tree)


def _is_in_an_image(call: Call) -> bool:
    return not call.mounts and any(each.name.startswith("docker") for each in call.launchers)


def _missing_in(calls: Sequence[Call], tree: Tree) -> Iterator[MissingScript]:
    files, judged = _files(tree), set[str]()
    makers: list[Call] = []
    for call in calls:
        path = call.path(word) if (word := _script_run_by(call)) else None
        if path and not (path in judged or _is_there(path, files)):
            judged.add(path)
            namesakes = [each for each in tree.modes if each.endswith(f"/{base_name(path)}")]
            # Any program may write a file, but hardly a script among the tracked ones.
            is_among_tracked = bool(namesakes) or files.exists(path.rpartition("/")[0] or path)
            is_source = is_among_tracked and "." in base_name(path)
            # A lone `./tool` may be a program that a hook of the agent builds.
            is_expected = is_among_tracked or "." in base_name(path)
            is_made = may_be_made(path, files, makers) or any(_brings(c, path) for c in makers)
            if (
                (is_source or (is_expected and not makers))
                and not is_made
                and not path.startswith("../")
            ):
                yield MissingScript(call, path, namesakes)
        if _may_make_files(call):
            makers.append(call)


def _is_there(path: str, files: Files) -> bool:
    """A new script may not be added to git yet. If it never is, the check in CI finds that."""
    return files.exists(path) or files.is_opaque(path) or files.is_untracked(path)


def _script_run_by(call: Call) -> Word | None:
    """A bare name without an interpreter in front is looked up on PATH, so it does not count."""
    if not call.words or not call.certain or call.inner or call.is_optional:
        return None
    word, last = call.words[0], call.launchers[-1] if call.launchers else Launcher("")
    if call.name in _INTERPRETERS:
        first = next((w for w in call.arguments if not w.text.startswith("-")), None)
        is_file = first and first.text.endswith(_INTERPRETERS[call.name]) and " " not in first.text
        return first if is_file and first and not first.is_glob else None
    if call.name in ("source", ".") and call.arguments:
        word = call.words[1]
    is_python_file = last.name in _RUNS_PYTHON_FILES and word.text.endswith(".py")
    has_interpreter = (is_python_file and Word("-m") not in last.options) or (
        SHELL.fullmatch(last.name) and f" {word.text}" in call.text
    )
    return word if ("/" in word.text or has_interpreter) and not word.is_glob else None


def _may_make_files(call: Call) -> bool:
    """A function or a script that was followed is judged by its own commands."""
    if call.outputs or not call.words or call.inner:
        return bool(call.outputs)
    is_passive = only_prints(call) and call.name not in ("tee", "buildkite-agent")
    is_passive |= call.name in CONDITIONS or is_pytest(call)
    return not (is_passive or _MAKES_NO_SCRIPT.match(" ".join(call.texts[:2])))


def _brings(call: Call, path: str) -> bool:
    if call.texts[:3] == ("buildkite-agent", "artifact", "download"):
        return any(fnmatchcase(path, word.as_glob) for word in call.arguments)
    return bool(_BRINGS_ANY_FILE.match(" ".join(call.texts)))


def _sees_only_the_checkout(job: StepContext, upload: Upload) -> bool:
    """Not if an image, a volume or a plugin may bring files that git does not list."""
    if "checkout" in job.step.fields or _OTHER_CHECKOUT & {*job.env, *upload.build_env.values}:
        return False
    for reference, config in plugins(job.step.fields):
        name, options = plugin_name(reference), config if isinstance(config, dict) else {}
        if not _PLUGINS_WITHOUT_FILES.fullmatch(name) or {"download", "checkout"} & options.keys():
            return False
        volumes = str(listed(options.get("volumes")))
        if name == "docker" and all(f":{mount}/" in volumes for mount in job.script.mounts):
            return False
    return True
