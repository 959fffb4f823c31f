"""The benchmark's peer: Buildkite's own SDK building and dumping the same steps, unchecked."""

import sys

from buildkite_sdk import CommandStep, GroupStep, Pipeline
from workload import areas, step_fields

pipeline = Pipeline()
pipeline.add_step(
    CommandStep(
        label="Build image",
        key="cuda-image",
        agents={"queue": "cpu"},
        timeout_in_minutes=45,
        commands=["./ci/build-image.sh"],
    )
)
for area, jobs in enumerate(areas(int(sys.argv[1]))):
    steps = [CommandStep(**step_fields(job)) for job in jobs]
    key = f"cuda-merge-group-area-{area}"
    pipeline.add_step(GroupStep(group=f"Area {area}", key=key, steps=steps))
sys.stdout.write(pipeline.to_yaml())
