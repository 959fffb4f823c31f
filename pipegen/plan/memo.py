"""A cache of resolved jobs, so that `diff` resolves only the jobs that differ between its sides.

Inputs are compared by `repr`, since a template can tell `1` from `true`, and sees a map's order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

from pipegen.plan.families import Member
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.model import PlannedJob
from pipegen.plan.resolve import Resolver

Resolve = Callable[[Member, Sequence[Layer], Sequence[Layer]], PlannedJob]


class JobMemo:
    """Cached jobs do not repeat their findings, so the first catalogue must be valid.

    Two jobs have the same `scope` object exactly if they came from the same inputs.
    """

    def __init__(self) -> None:
        self._jobs: dict[Hashable, tuple[PlannedJob, Hashable]] = {}
        self._text = cache(lambda layer: repr(layer.values))  # pipelines share their layers

    def around(self, resolver: Resolver) -> Resolve:
        """`resolver.job` with the cache in front of it."""
        path_sets = resolver.catalog.settings.model.paths
        shared = (
            resolver.platform,
            resolver.level,
            resolver.has_default_agents,
            resolver.variables,
        )
        context = repr((shared, path_sets, [layer.values for layer in resolver.defaults]))

        @cache
        def machine_of(hardware: str | None) -> tuple[Sequence[Layer], Hashable]:
            if (machine := resolver.machines.get((hardware or "").lower())) is None:
                return (), None
            texts = map(self._text, machine.layers)
            return machine.layers, (machine.name, machine.gpu_counts, *texts)

        def job(member: Member, file_defaults: Sequence[Layer], own: Sequence[Layer]) -> PlannedJob:
            texts = map(self._text, (*file_defaults, *own))
            key = (context, member.name, member.family, len(own), *texts)
            if key in self._jobs:
                known, old_machine = self._jobs[key]
                machine_layers, machine = machine_of(known.spec.hardware)
                if machine == old_machine:
                    # Later findings must point at this catalogue's files.
                    layers = [*resolver.defaults, *machine_layers, *file_defaults, *own]
                    return replace(known, layers=Layers(layers, member.location))
            found = resolver.job(member, file_defaults, own)
            self._jobs[key] = found, machine_of(found.spec.hardware)[1]
            return found

        return job
