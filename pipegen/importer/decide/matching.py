"""Match the steps of different pipelines that are one job, by label, commands or tests."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from posixpath import dirname, normpath
from typing import Any, NamedTuple

from pipegen.buildkite.interpolation import preview
from pipegen.importer.decide.draft import Match
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import label_words
from pipegen.importer.read.machines import CHIP_MODEL
from pipegen.jobscript.reader import reader_for
from pipegen.jobscript.script import plain_script
from pipegen.plan.model import PlannedJob
from pipegen.pytest_cli.arguments import read_arguments
from pipegen.shell.programs import is_test_run

# A label or path that more jobs share than this is too common to match by.
_MOST_CANDIDATES = 16
_MACHINE_WORD = re.compile(rf"{CHIP_MODEL}|gpu|single|multi|shard|\dx?")


class _JobFeatures(NamedTuple):
    """What a step is recognized by."""

    kind: str
    platform: str
    label: str
    script: str
    words: frozenset[str]
    machine: frozenset[str]
    """The label's words about hardware, such as `h100`."""
    tests: frozenset[str]

    @classmethod
    def of(cls, kind: str, platform: str, values: Mapping[str, Any]) -> _JobFeatures:
        label = values.get("label") or values.get(kind) or ""
        script = "\n".join(values.get("commands") or ())
        words = frozenset(word.removesuffix("s") for word in label_words(label))
        tests = _test_paths(preview(script) if values.get("interpolate") else script)
        machine = frozenset(filter(_MACHINE_WORD.fullmatch, words))
        return cls(kind, platform, label, script, words, machine, tests)

    @property
    def identity(self) -> tuple[str, ...]:
        return self.kind, self.label, self.script

    def index_keys(self) -> Iterator[tuple[str, str]]:
        """Only steps that share one of these are compared."""
        texts = (self.label, self.script, *self.tests, *map(dirname, self.tests))
        return ((self.kind, text) for text in texts if text)


def match_jobs(
    pipelines: Sequence[SourcePipeline],
    existing: Sequence[PlannedJob],
    can_join: Callable[[SourceStep, ImportTarget, str], bool],
) -> list[Match]:
    """Every step is in one match. `can_join` says whether it may join an existing job."""
    if len(pipelines) == 1 and not existing:  # reading the scripts is slow
        return [Match({pipelines[0].target: step}) for step in pipelines[0].jobs()]
    matcher = _Matcher(can_join)
    known: dict[str, Match] = {}
    for job in existing:
        values = ({"label": job.name} if job.kind == "command" else {}) | job.spec.given()
        match = known.setdefault(job.name, Match({}, job.name))
        matcher.remember(match, _JobFeatures.of(job.kind, job.platform, values))
    for pipeline in pipelines:
        matcher.add(pipeline)
    return [match for match in matcher.features if match.steps]


class _Matcher:
    def __init__(self, can_join: Callable[[SourceStep, ImportTarget, str], bool]) -> None:
        self._can_join = can_join
        self.features: dict[Match, set[_JobFeatures]] = {}
        self._by_index_key: dict[tuple[str, ...], dict[Match, None]] = {}

    def remember(self, match: Match, features: _JobFeatures) -> None:
        self.features.setdefault(match, set()).add(features)
        for key in (features.identity, *features.index_keys()):
            self._by_index_key.setdefault(key, {})[match] = None

    def add(self, pipeline: SourcePipeline) -> None:
        target = pipeline.target
        steps = {s: _JobFeatures.of(s.kind, target.platform, s.values) for s in pipeline.jobs()}
        chosen: dict[SourceStep, Match] = {}

        def offer(step: SourceStep, match: Match | None) -> None:
            if not match or step in chosen or target in match.steps:
                return
            if not match.existing or self._can_join(step, target, match.existing):
                chosen[step], match.steps[target] = match, step

        # Exact copies pair up in order. The other steps take the best match that is left.
        copies = {
            own.identity: iter(self._by_index_key.get(own.identity, ())) for own in steps.values()
        }
        for step, own in steps.items():
            offer(step, next(copies[own.identity], None) if own.label or own.script else None)
        pairs = [
            (similarity, step, match)
            for step, own in steps.items()
            if step not in chosen
            for match in self._candidates(own)
            if (similarity := max(_similarity(own, other) for other in self.features[match]))
        ]
        for _, step, match in sorted(pairs, key=lambda pair: -pair[0]):
            offer(step, match)
        for step, own in steps.items():
            self.remember(chosen.get(step) or Match({target: step}), own)

    def _candidates(self, features: _JobFeatures) -> dict[Match, None]:
        buckets = (self._by_index_key.get(key, {}) for key in sorted(features.index_keys()))
        return {
            match: None for found in buckets if len(found) <= _MOST_CANDIDATES for match in found
        }


def _similarity(one: _JobFeatures, other: _JobFeatures) -> float:
    """Zero for steps that are different jobs."""
    texts = ((one.label, other.label), (one.script, other.script))
    same_texts = sum(bool(own) and own == others for own, others in texts)
    if not (same_texts or _run_the_same_tests(one, other) or _run_the_same_tests(other, one)):
        return 0
    return 2 * same_texts + 2 * _overlap(one.tests, other.tests) + _overlap(one.words, other.words)


def _run_the_same_tests(narrow: _JobFeatures, wide: _JobFeatures) -> bool:
    shared_words = _overlap(narrow.words - narrow.machine, wide.words - wide.machine)
    if not narrow.tests or not shared_words:
        return False
    if not all("." in path.rpartition("/")[2] for path in narrow.tests):
        # pytest marks can split a folder into very different jobs, so the labels must agree too.
        same_machine = narrow.machine <= wide.machine or wide.machine <= narrow.machine
        return narrow.tests == wide.tests and shared_words >= 0.75 and same_machine
    if narrow.tests <= wide.tests:
        return 2 * len(narrow.tests) >= len(wide.tests)
    # A platform that supports less runs single files where another runs their folder.
    return narrow.platform != wide.platform and set(map(dirname, narrow.tests)) <= wide.tests


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one and other else 0


def _test_paths(script: str) -> frozenset[str]:
    """The paths that pytest gets, including those in a project's own options."""
    words = []
    calls = reader_for(None).trace(plain_script(script)).calls
    for call in (call for call in calls if is_test_run(call.texts)):
        arguments = read_arguments(call.arguments)
        words += arguments.paths
        words += [
            option.value for option in arguments.options if option.value and not option.is_known
        ]
    return frozenset(normpath(word.text.partition("::")[0]) for word in words if "/" in word.text)
