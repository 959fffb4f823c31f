"""From the fields of each slot to the nested map that a file holds, with the steps' comments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pipegen.importer.decide.draft import Addition, without_repeats
from pipegen.importer.decide.layering import Need, Slot, Slots, layered, platform_slots, slots_for
from pipegen.importer.model import ImportTarget
from pipegen.plan.placement import Choices, Placement
from pipegen.yaml.comments import Comment

Comments = Mapping[ImportTarget, Collection[Comment]]


def new_job(
    needs: Mapping[ImportTarget, Need], comments: Comments
) -> tuple[dict[str, Any], list[Comment]]:
    """Its `levels` and `platforms` name exactly the targets."""
    slots = slots_for(needs)
    fields = layered(needs, slots)
    by_level = {target.level: fields.get(("levels", target.level), {}) for target in needs}
    levels_on: dict[str, dict[str, Any]] = {}
    for platform, level in needs:
        own = fields.get(("platforms", platform, "levels", level), {})
        levels_on.setdefault(platform, {})[level] = own
    if not any(by_level.values()):
        # Then the job's list is free to be the one that most platforms would have to write.
        lists = Counter(tuple(own) for own in levels_on.values() if not any(own.values()))
        by_level = {level: {} for levels, _ in lists.most_common(1) for level in levels}
    platforms = {name: dict(fields.get(("platforms", name), {})) for name in levels_on}
    for name, own in levels_on.items():
        if any(own.values()) or own.keys() != by_level.keys():
            platforms[name]["levels"] = _choices(own)
    place = {"levels": _choices(by_level)} if by_level else {}
    return fields[()] | place | {"platforms": _choices(platforms)}, placed(comments, fields, slots)


def overrides_only(
    needs: Mapping[ImportTarget, Need], comments: Comments, slots: Slots
) -> tuple[dict[str, Any], list[Comment]]:
    """For a group, whose `levels` and `platforms` do not say where it runs."""
    fields = layered(needs, slots)
    definition: dict[str, Any] = {}
    for slot, values in fields.items():
        inner = definition
        for key in slot if values else ():
            inner = inner.setdefault(key, {})
        inner |= values
    return definition, placed(comments, fields, slots)


def can_extend(job: Placement, target: ImportTarget, need: Need) -> bool:
    """Whether overrides can make an existing job run at the target too."""
    if job.member.variant is not None or not need.is_possible:
        return False
    if target.platform not in job.runs:
        return not any(part.on(target.platform) for part in job.parts)
    return not need.resets() and target.level not in job.runs[target.platform]


def extended_job(
    job: Placement, file: str, needs: Mapping[ImportTarget, Need], comments: Comments
) -> Iterator[Addition]:
    """Add the targets to an existing job, in places that no other pipeline sees."""
    own, start = job.definitions[-1], ("jobs", job.name)
    platforms = list(dict.fromkeys(target.platform for target in needs))
    on_platform = [found for part in job.parts if (found := part.on(platforms[0]))]
    is_alone = list(job.runs) == platforms[:1] == platforms and not any(
        part.layer.values or part.levels for part in on_platform
    )

    def repeated(path: Slot, choices: Choices | None, names: Collection[str]) -> Iterator[Addition]:
        """A job that had no list of its own has to repeat the one that it inherited."""
        return (Addition(file, (*path, name), {}) for name in names if not choices)

    if not is_alone:
        yield from repeated((*start, "platforms"), own.platforms, job.runs)
    for platform in platforms:
        here = {target: need for target, need in needs.items() if target.platform == platform}
        if platform not in job.runs:
            slots = {slot[2:]: targets for slot, targets in platform_slots(list(here)).items()}
            fields = layered(here, slots)
            levels = _choices({target.level: fields["levels", target.level] for target in here})
            notes = placed({target: comments[target] for target in here}, fields, slots)
            yield Addition(
                file, (*start, "platforms", platform), fields[()] | {"levels": levels}, notes
            )
            continue
        path = (*start, "levels") if is_alone else (*start, "platforms", platform, "levels")
        holder = own if is_alone else own.on(platform)
        yield from repeated(path, holder.levels if holder else None, job.runs[platform])
        for target, need in here.items():
            values = layered({target: need}, {(): [target]})[()]
            yield Addition(file, (*path, target.level), values, list(comments[target]))


def placed(comments: Comments, fields: Mapping[Slot, Any], slots: Slots) -> list[Comment]:
    """Each comment goes to the slot that gives its field, or else above the definition."""

    def moved(comment: Comment, target: ImportTarget) -> Comment:
        giving = [s for s in slots if target in slots[s] and (*comment.path, "")[0] in fields[s]]
        return comment._replace(path=(*giving[-1], *comment.path)) if giving else comment

    return without_repeats([moved(c, target) for c in own] for target, own in comments.items())


def _choices(by_name: Mapping[str, Any]) -> Any:
    return dict(by_name) if any(by_name.values()) else list(by_name)
