"""A model of Buildkite's scheduler, written from its documentation. It shares no code with pipegen.

A step ends as PASSED or FAILED, or is PENDING for ever. One that cannot run because of a failure
counts as FAILED. A job that hangs shows which steps start after it.
"""

from functools import cache

PASSED, FAILED, PENDING = "passed", "failed", "pending"


def is_barrier(step):
    return "wait" in step or "block" in step


def started(uploads, result_of):
    """The keys of the command steps that start. `result_of(step)` is how a job or a block ends."""
    steps, needs, members = {}, {}, {}

    def read(scope, inherited):
        for index, step in enumerate(scope):
            if "depends_on" in step:
                own = [_edge(step, entry) for entry in step["depends_on"] or ()]
            else:
                lenient = bool(step.get("continue_on_failure"))
                own = [
                    (other["key"], lenient and not is_barrier(other))
                    for other in scope[:index]
                    if is_barrier(step) or is_barrier(other)
                ]
            if "group" in step:  # the parts of a split group have keys of their own
                members[step["key"]] = [member["key"] for member in step["steps"]]
                read(step["steps"], own)
            else:
                steps[step["key"]], needs[step["key"]] = step, own + inherited

    for upload in uploads:
        read(upload["steps"], [])

    @cache
    def readiness(key):
        ends = [
            (outcome(other), lenient)
            for target, lenient in needs[key]
            for other in members.get(target, [target])
        ]
        if any(end == PENDING for end, _ in ends):
            return PENDING
        return FAILED if any(end == FAILED and not lenient for end, lenient in ends) else PASSED

    def outcome(key):
        if readiness(key) != PASSED or "wait" in steps[key]:
            return readiness(key)
        return result_of(steps[key])

    return {key for key, step in steps.items() if "commands" in step and readiness(key) == PASSED}


def _edge(step, entry):
    entry = entry if isinstance(entry, dict) else {"step": entry}
    return entry["step"], bool(entry.get("allow_failure") or step.get("allow_dependency_failure"))
