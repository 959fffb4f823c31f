"""vLLM's older file of AMD jobs, which a template of its ci-infra repository renders.

`lint` reads it. `import` does not, because mirrors in the job files take its place.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import Step, walk
from pipegen.data import KeyPath, listed
from pipegen.dialects.model import Dialect, StepFacts, as_path
from pipegen.dialects.vllm.steps import AMD_POOL, BUILDKITE_KEYS, SOURCES, WORKSPACE
from pipegen.findings import Finding, PipegenError, Problem
from pipegen.yaml.scalars import as_text

_POOL = "agent_pool"
_TYPICAL_KEYS = {"num_gpus", "fast_check", "torch_nightly", "optional", "no_gpu"}


class VllmAmdSuite(Dialect):
    mounts = (WORKSPACE,)

    @staticmethod
    def recognizes(document: Mapping[str, Any]) -> bool:
        keys = {key for step in walk(document) for key in step.fields}
        return _POOL in keys and "grade" not in keys and not keys.isdisjoint(_TYPICAL_KEYS)

    def facts(self, step: Step) -> StepFacts:
        entries = enumerate(listed(step.fields.get(SOURCES)))
        sources: dict[KeyPath, str] = {(SOURCES, at): as_path(as_text(e)) for at, e in entries}
        pool = as_text(step.fields.get(_POOL))
        counted = AMD_POOL.fullmatch(pool)
        return StepFacts(
            step.fields.keys() - BUILDKITE_KEYS - {"command"},
            {"agents": {"queue": pool}},
            sources,
            working_dir=as_text(step.fields.get("working_dir") or f"{WORKSPACE}/tests"),
            gpus=int(counted[2]) if counted else 0,
        )

    def mistakes(self) -> Iterator[Problem]:
        for step in (step for step in walk(self.document) if step.kind == "command"):
            if not step.fields.get("mirror_hardwares"):
                message = f'"{step.title}" has no mirror_hardwares, so it never runs'
                yield Problem(step.path, "amd-suite", message, "warning")

    def translate(self, step: Step, platform: str, level: str, findings: list[Finding]) -> None:
        message = "import does not read vLLM's older AMD format; use `mirror` in the job files"
        raise PipegenError([self.location.finding("import-dialect", message)])
