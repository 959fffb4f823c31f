"""What a job needs from the harness, and the combinations of fields that cannot work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pipegen.buildkite.globs import GlobError, artifact_globs
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.catalog.harness import Expect, HarnessFields
from pipegen.data import KeyPath, listed, strings_with
from pipegen.findings import Problem
from pipegen.plan.model import PlannedJob
from pipegen.render.harness.paths import shell_globs

_ERREXIT = r"\s-(?:[a-zA-Z]*e|o\s+errexit)"
_SOURCE = re.compile(r"(?:^|[;&|({]|\b(?:if|then|else|do)\s)\s*(?:source|\.)[ \t]", re.MULTILINE)


@dataclass(frozen=True)
class HarnessRequest:
    job: PlannedJob

    @property
    def expect(self) -> Expect:
        return self.job.spec.expect or Expect()

    @property
    def devices(self) -> int | None:
        """How many GPUs to check for. `true` checks nothing in a job without GPUs."""
        devices = self.expect.devices
        if isinstance(devices, bool):
            return self.job.gpus if devices and self.job.gpus else None
        return devices

    @property
    def has_wrapper(self) -> bool:
        """A wrapper may start the script anywhere, even in a container of its own."""
        return self.job.wrapper is not None

    @property
    def is_supervised(self) -> bool:
        """Whether the harness has work to do even when the commands are cancelled."""
        spec = self.job.spec
        return bool(spec.after or spec.cleanup_minutes or spec.keep_going or self.copied_globs)

    @property
    def reads_files(self) -> bool:
        return bool(self.expect.junit or self.expect.artifacts or self.copied_globs)

    @property
    def is_split(self) -> bool:
        """Whether `shard` and the timings have given the job more than one shard."""
        return bool(self.job.spec.shard and self.job.spec.parallelism)

    @property
    def may_source_files(self) -> bool:
        """Whether the commands, or a function from `before`, may use `source` or `.`."""
        spec = self.job.spec
        return any(map(_SOURCE.search, (*(spec.before or ()), *(spec.commands or ()))))

    @property
    def needs_errexit(self) -> bool:
        """Whether the commands run under `set -e`, whatever their shell started with."""
        spec = self.job.spec
        asks_for_it = re.search(rf"\bset\b[^\n;&|]*{_ERREXIT}", "\n".join(spec.before or ()))
        return bool(spec.keep_going or asks_for_it)

    @property
    def may_lack_errexit(self) -> bool:
        """Whether the job's wrapper or shell may run the commands without `set -e`."""
        spec = self.job.spec
        if self.has_wrapper:
            return spec.wrapper is not None and not spec.wrapper.errexit
        shell = (spec.env or {}).get("BUILDKITE_SHELL")
        if self.job.runner == "docker":
            shell = " ".join(map(str, listed(spec.docker and spec.docker.options.get("shell"))))
        return bool(shell and not re.search(_ERREXIT, shell))

    @property
    def artifact_globs(self) -> list[str]:
        return artifact_globs(self.job.spec.artifact_paths)

    @cached_property
    def copied_globs(self) -> list[str]:
        """The artifacts that the agent would not find where the job writes them."""
        return [
            g for g in self.artifact_globs if self.is_in_container(g) or self._is_in_working_dir(g)
        ]

    def is_in_container(self, glob: str) -> bool:
        """The docker plugin uploads from the host, which sees only the checkout and volumes."""
        spec = self.job.spec
        if self.job.runner != "docker" or not glob.startswith("/") or not spec.commands:
            return False
        docker = spec.docker
        volumes = [*docker.volumes, *listed(docker.options.get("volumes"))] if docker else []
        path = PurePosixPath(glob)
        return not any(path.is_relative_to(str(volume).partition(":")[0]) for volume in volumes)

    def _is_in_working_dir(self, glob: str) -> bool:
        folder = self.job.spec.working_dir
        if not folder or _may_leave_checkout(glob.removeprefix("$")):
            return False
        # The agent finds a `**` glob by itself if the folder is inside the checkout.
        return self.has_wrapper or _may_leave_checkout(folder) or not glob.startswith("**")

    def problems(self) -> Iterator[Problem]:
        job = self.job
        if job.spec.commands:
            yield from (*self._time_problems(), *self._expect_problems(), *self._path_problems())
            yield from self._shard_problems()
        elif job.spec.plugins:
            for name in HarnessFields.spellings():
                if name not in ("device_probe", "log_sections") and getattr(job.spec, name):
                    message = f'"{job.name}" has no commands, so {name} does nothing; make it null'
                    yield Problem((name,), "misplaced-field", message, "warning")

    def _time_problems(self) -> Iterator[Problem]:
        name, spec = self.job.name, self.job.spec
        timeout, cleanup = spec.timeout_in_minutes, spec.cleanup_minutes
        if cleanup and not isinstance(timeout, int):
            message = f'cleanup_minutes needs a number as the timeout_in_minutes of "{name}"'
            yield Problem(("cleanup_minutes",), "missing-field", message)
        elif cleanup and isinstance(timeout, int) and cleanup >= timeout:
            message = f'{cleanup} minutes of cleanup leave "{name}" none of its {timeout} minutes'
            yield Problem(("cleanup_minutes",), "conflicting-fields", message)

    def _expect_problems(self) -> Iterator[Problem]:
        job, expect = self.job, self.expect
        if self.devices is not None and not (job.spec.device_probe or "").strip():
            message = f"expect.devices needs a device_probe on {job.platform}"
            yield Problem(("expect", "devices"), "missing-field", message)
        for name in ("min_tests", "tests"):
            if getattr(expect, name) and not expect.junit:
                message = f"expect.{name} needs expect.junit, the files to count tests in"
                yield Problem(("expect", name), "missing-field", message)
        if expect.tests and expect.min_tests and expect.tests < expect.min_tests:
            message = f"no run has exactly {expect.tests} tests and at least {expect.min_tests}"
            yield Problem(("expect", "tests"), "conflicting-fields", message)

    def _shard_problems(self) -> Iterator[Problem]:
        spec = self.job.spec
        if not spec.shard:
            return
        # These load the shell reader, which other jobs do not need.
        from pipegen.jobscript.script import script_of_plan
        from pipegen.render.harness.splitting import split_problem

        if reason := split_problem(script_of_plan(self.job, preview)):
            yield Problem(
                ("shard",), "cannot-shard", f'"{self.job.name}" cannot be split: {reason}'
            )

    def _path_problems(self) -> Iterator[Problem]:
        spec = self.job.spec
        expected: list[tuple[KeyPath, str]] = [
            (("expect", name, index), glob)
            for name in ("junit", "artifacts")
            for index, glob in enumerate(getattr(self.expect, name) or ())
        ]
        for path, glob in [*expected, *((("artifact_paths",), g) for g in self.copied_globs)]:
            try:
                shell_globs(glob)
            except GlobError as error:
                yield Problem(path, "bad-value", f'"{glob}" cannot be matched in the job: {error}')
        for path, text in [*expected, (("working_dir",), spec.working_dir or ".")]:
            if path[0] == "expect" and text[-1:] in ("", "/"):
                message = f'"{text}" matches no file; write "{text}**/*" for all in a folder'
                yield Problem(path, "bad-value", message)
            if found := re.search(r"(?<!\\)\$(?:\(|\{(?![A-Za-z_]\w*\}))", text):
                message = f"a path can hold $NAME and ${{NAME}}, but no other {found[0]}...: {text}"
                yield Problem(path, "bad-value", message)
            # Buildkite pastes a matrix value into the script, between the quotes around the path.
            if MATRIX_TOKEN.search(text) and any(strings_with(c, spec.matrix) for c in '"$`\\'):
                message = 'a matrix with ", $, ` or \\ in its values cannot be used in a path'
                yield Problem(path, "bad-value", message)


def _may_leave_checkout(path: str) -> bool:
    return path.startswith(("/", "~", "$")) or ".." in path.split("/")
