"""The imported steps as entries of the catalogue, each saying only what it does not inherit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.importer.hardware import Assignment
from pipegen.importer.inherited import Inherited, Overrides, overrides
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.spelling import needs_interpolation, without_expressions
from pipegen.importer.writer import Commented, with_comments
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.layers import Layer
from pipegen.yaml.comments import Comment

_FIRST = ("label", "wait", "block", "input", "trigger", "key", "group", "hardware", "gpus", "queue")
_LAST = ("sources", "interpolate", "command", "commands", "levels", "platforms")


class Draft:
    def __init__(
        self, pipeline: SourcePipeline, inherited: Inherited, hardware: Assignment, is_new: bool
    ) -> None:
        """`is_new` says that the platform has no jobs or defaults to disturb yet."""
        self._pipeline = pipeline
        self._inherited = inherited
        self._hardware = hardware
        self.groups: dict[SourceStep, str] = {}
        """The name of the group that each step is in."""
        self.platform_defaults = self._usual_hardware() if is_new else {}

    def job(self, step: SourceStep, name: str, layers: Sequence[Layer]) -> Overrides:
        """What the job `name` has to say, above the layers of its job file, to become `step`."""
        inherited = self._inherited
        hardware, gpus = self._hardware.chosen.get(step, (None, 0))
        platform = [*inherited.defaults(), inherited.layer(self.platform_defaults)]
        wanted = dict(step.values)
        wanted |= {"group": self.groups[step]} if step in self.groups else {}
        counts = [0]
        if hardware:
            fields, counts = self._entry(hardware)
            platform.append(inherited.layer(fields))
            wanted |= {"hardware": hardware, "gpus": gpus}
        names = {"job": name, "hardware": hardware, "gpus": gpus}
        base = inherited.add_up([*platform, *layers], **names)
        base = {key: value for key, value in base.items() if key in FIELDS_OF_KIND[step.kind]}
        if step.kind in ("command", "trigger"):
            base.setdefault("label", name)
            if inherited.platform.setup and not self._pipeline.is_suite:
                wanted["setup"] = []
        if step.kind == "command" and not self._pipeline.fields.get("agents"):
            wanted.setdefault("agents", {})
        # Any other count is written out, so that the hardware can come to offer smaller ones.
        if hardware and gpus == min(counts) <= 1 and base.get("gpus") is None:
            del wanted["gpus"]
        texts = [wanted.get("label") or "", *wanted.get("commands", ())]
        kept = set() if any(map(needs_interpolation, texts)) else {"interpolate"}
        if self._pipeline.is_suite:
            own = {field for layer in layers for field in layer.values}
            kept |= inherited.add_up(platform, **names).keys() - own
        return overrides(base, wanted, kept)

    def _entry(self, hardware: str) -> tuple[Mapping[str, Any], list[int]]:
        if family := self._hardware.new.get(hardware):
            return family.fields, family.gpu_counts
        counts = self._inherited.platform.hardware[hardware].gpu_counts
        more = self._hardware.new_counts.get(hardware, [])
        return self._inherited.hardware_fields(hardware), [*counts, *more]

    def _usual_hardware(self) -> dict[str, Any]:
        chosen = self._hardware.chosen
        uses = Counter(name for name, _ in chosen.values())
        without = sum(job.kind == "command" and job not in chosen for job in self._pipeline.jobs())
        usual = [name for name, count in uses.most_common(1) if count > 2 * without]
        return {"hardware": usual[0]} if usual else {}


def written(values: Mapping[str, Any], comments: Sequence[Comment] = ()) -> Commented:
    """Values that hold no expressions, as a file should show them."""
    return shown(without_expressions(dict(values)), comments)


def shown(values: Mapping[str, Any], comments: Sequence[Comment] = ()) -> Commented:
    """In the usual order and in the shortest spelling."""
    fields = dict(values)
    moved = {}
    if list(fields.get("agents") or ()) == ["queue"] and fields["agents"]["queue"]:
        fields["queue"], moved["agents"] = fields.pop("agents")["queue"], "queue"
    if len(fields.get("commands") or ()) == 1:
        fields["command"], moved["commands"] = fields.pop("commands")[0], "command"
    for name in ("depends_on", "artifact_paths"):
        if len(items := fields.get(name) or []) == 1 and isinstance(items[0], str):
            fields[name] = items[0]
    order = [*_FIRST, *(name for name in fields if name not in _FIRST + _LAST), *_LAST]
    return with_comments(
        {name: fields[name] for name in order if name in fields},
        [
            Comment((moved[str(path[0])],), text)
            if path and path[0] in moved
            else Comment(path, text)
            for path, text in comments
        ],
    )
