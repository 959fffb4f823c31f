"""Build the definition of a job or group: its fields, its overrides and its comments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pipegen.importer.decide.draft import Addition, without_repeats
from pipegen.importer.decide.layering import (
    FieldDiff,
    Slot,
    Slots,
    fields_by_slot,
    platform_slots,
    slots_for,
)
from pipegen.importer.model import ImportTarget
from pipegen.plan.placement import Choices, Placement
from pipegen.yaml.comments import Comment

Comments = Mapping[ImportTarget, Collection[Comment]]


def new_job(
    diffs: Mapping[ImportTarget, FieldDiff], comments: Comments
) -> tuple[dict[str, Any], list[Comment]]:
    """The definition and comments of a job that runs at exactly these targets."""
    slots = slots_for(diffs)
    fields = fields_by_slot(diffs, slots)
    by_level = {target.level: fields.get(("levels", target.level), {}) for target in diffs}
    levels_on: dict[str, dict[str, Any]] = {}
    for platform, level in diffs:
        own = fields.get(("platforms", platform, "levels", level), {})
        levels_on.setdefault(platform, {})[level] = own
    if not any(by_level.values()):
        # No level has overrides, so the job takes the list of levels that most platforms have.
        lists = Counter(tuple(own) for own in levels_on.values() if not any(own.values()))
        by_level = {level: {} for levels, _ in lists.most_common(1) for level in levels}
    platforms = {name: dict(fields.get(("platforms", name), {})) for name in levels_on}
    for name, own in levels_on.items():
        if any(own.values()) or own.keys() != by_level.keys():
            platforms[name]["levels"] = _choices(own)
    place = {"levels": _choices(by_level)} if by_level else {}
    return fields[()] | place | {"platforms": _choices(platforms)}, placed_comments(
        comments, fields, slots
    )


def overrides_only(
    diffs: Mapping[ImportTarget, FieldDiff], comments: Comments, slots: Slots
) -> tuple[dict[str, Any], list[Comment]]:
    """The definition of a group. Its `levels` and `platforms` only hold overrides."""
    fields = fields_by_slot(diffs, slots)
    definition: dict[str, Any] = {}
    for slot, values in fields.items():
        inner = definition
        for key in slot if values else ():
            inner = inner.setdefault(key, {})
        inner |= values
    return definition, placed_comments(comments, fields, slots)


def can_extend(job: Placement, target: ImportTarget, diff: FieldDiff) -> bool:
    """Whether overrides can make an existing job run at the target too."""
    if job.member.variant is not None or not diff.is_possible:
        return False
    if target.platform not in job.runs:
        return not any(part.on(target.platform) for part in job.parts)
    return not diff.maps_to_clear() and target.level not in job.runs[target.platform]


def extended_job(
    job: Placement, file: str, diffs: Mapping[ImportTarget, FieldDiff], comments: Comments
) -> Iterator[Addition]:
    """Add the targets to an existing job, without changing it in any other pipeline."""
    own, start = job.definitions[-1], ("jobs", job.name)
    platforms = list(dict.fromkeys(target.platform for target in diffs))
    on_platform = [found for part in job.parts if (found := part.on(platforms[0]))]
    has_one_platform = list(job.runs) == platforms[:1] == platforms and not any(
        part.layer.values or part.levels for part in on_platform
    )

    def repeated(path: Slot, choices: Choices | None, names: Collection[str]) -> Iterator[Addition]:
        """A job that inherited its list has to write it out before it can add to it."""
        return (Addition(file, (*path, name), {}) for name in names if not choices)

    if not has_one_platform:
        yield from repeated((*start, "platforms"), own.platforms, job.runs)
    for platform in platforms:
        here = {target: diff for target, diff in diffs.items() if target.platform == platform}
        if platform not in job.runs:
            slots = {slot[2:]: targets for slot, targets in platform_slots(list(here)).items()}
            fields = fields_by_slot(here, slots)
            levels = _choices({target.level: fields["levels", target.level] for target in here})
            notes = placed_comments({target: comments[target] for target in here}, fields, slots)
            yield Addition(
                file, (*start, "platforms", platform), fields[()] | {"levels": levels}, notes
            )
            continue
        path = (*start, "levels") if has_one_platform else (*start, "platforms", platform, "levels")
        holder = own if has_one_platform else own.on(platform)
        yield from repeated(path, holder.levels if holder else None, job.runs[platform])
        for target, diff in here.items():
            values = fields_by_slot({target: diff}, {(): [target]})[()]
            yield Addition(file, (*path, target.level), values, list(comments[target]))


def placed_comments(comments: Comments, fields: Mapping[Slot, Any], slots: Slots) -> list[Comment]:
    """Put each comment in the slot that has its field, or else above the definition."""

    def moved(comment: Comment, target: ImportTarget) -> Comment:
        holders = [s for s in slots if target in slots[s] and (*comment.path, "")[0] in fields[s]]
        return comment._replace(path=(*holders[-1], *comment.path)) if holders else comment

    return without_repeats([moved(c, target) for c in own] for target, own in comments.items())


def _choices(by_name: Mapping[str, Any]) -> Any:
    return dict(by_name) if any(by_name.values()) else list(by_name)
