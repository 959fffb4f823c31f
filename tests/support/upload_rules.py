"""Which uploads Buildkite's service takes, written from its documentation.

A dependency on a key that has not arrived yet is refused too. The documentation leaves that open.
"""

import re

_KINDS = {"command", "commands", "plugins", "wait", "block", "input", "trigger", "group", "type"}


def listed(uploads):
    """Each upload lands right after the job that made it, and so above the earlier ones."""
    return [step for document in reversed(uploads) for step in document["steps"]]


def refusal(document, earlier, limit):
    """Why the service would not take `document` after the `earlier` uploads, if it would not."""
    steps, known = list(all_steps(document["steps"])), set(_keys(listed(earlier)))
    if (jobs := sum(map(_jobs, steps))) > limit:
        return f"{jobs} jobs in one upload"
    if sum(map(_jobs, all_steps(listed([*earlier, document])))) > 4000:
        return "too many jobs in the build"
    for key in _keys(document["steps"]):
        if key in known:
            return f'The key "{key}" has already been used by another step in this build'
        if not re.fullmatch(r"[\w:-]{1,100}", key, re.ASCII):
            return f'bad key "{key}"'
        known.add(key)
    for step in steps:
        if _KINDS.isdisjoint(step):
            return "a step of no type"
        if "group" in step and (not step["steps"] or any("group" in s for s in step["steps"])):
            return "an empty or nested group"
        if unknown := {key for key, _ in edges(step)} - known:
            return f"unknown dependency {min(unknown)}"
    return None


def edges(step):
    """The key of each dependency, and whether it may fail."""
    given = step.get("depends_on") or []
    return [
        (edge, False) if isinstance(edge, str) else (edge["step"], edge.get("allow_failure", False))
        for edge in (given if isinstance(given, list) else [given])
    ]


def all_steps(steps):
    for step in steps:
        yield {step: None} if isinstance(step, str) else step
        yield from all_steps(step["steps"]) if "group" in step else ()


def _keys(steps):
    return [step["key"] for step in all_steps(steps) if "key" in step]


def _jobs(step):
    return step.get("parallelism", 1) * len(step.get("matrix", [None]))
