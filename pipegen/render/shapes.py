"""Run the bundled templates once for all the jobs that differ only in their own texts.

Those templates only print a job's label, key, commands, artifact paths and `env` values. So they
are run with blanks, and each job's values are put in afterwards. A project's own templates may
look at anything, and run for every job.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.data import copied, value_key, without
from pipegen.findings import PipegenError
from pipegen.plan.model import PlannedJob
from pipegen.render.templates import Rendered, Templates

_ONLY_PRINTED = ("label", "key", "commands", "artifact_paths", "env")
# With these left out, a bundled template that starts to read one fails, and runs for every job.
_NOT_READ = ("level", "vars", "name", "group", "script")


class Shapes:
    def __init__(self, templates: Templates) -> None:
        self._templates = templates
        self._steps: dict[tuple[str, bytes], dict[str, Any] | None] = {}

    def render(self, template: str, job: PlannedJob, context: Mapping[str, Any]) -> Rendered:
        """The same as `Templates.render`."""
        # A wrapper moves the commands into `env`, and `passthrough` may hold values of any type.
        is_special = context["job"]["wrapper"] or job.spec.passthrough
        may_share = not (is_special or self._templates.has_own_for_steps)
        if may_share and (shape := self._shape(template, job, _with_blanks(context))):
            own = {name: context["job"][name] for name in _ONLY_PRINTED}
            return Rendered(copied(shape) | own, [])
        return self._templates.render(template, job.layers.fallback_location, context)

    def _shape(
        self, template: str, job: PlannedJob, context: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """None if the template has findings, since each job must get its own."""
        if (key := value_key(context)) is None:
            return None
        if (template, key) not in self._steps:
            try:
                step, warnings = self._templates.render(
                    template, job.layers.fallback_location, context
                )
            except PipegenError:
                step, warnings = None, []
            self._steps[template, key] = None if warnings else step
        return self._steps[template, key]


def _with_blanks(context: Mapping[str, Any]) -> dict[str, Any]:
    job = without(context["job"], *_NOT_READ) | dict.fromkeys(_ONLY_PRINTED, "")
    job["env"] = dict.fromkeys(context["job"]["env"], "")  # the docker runner lists the names
    return without(context, *_NOT_READ) | {"job": job}
