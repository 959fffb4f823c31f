"""Job fields that put a harness around the commands."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from pipegen.catalog.layered import Layered, StepModel
from pipegen.catalog.model import Flag, Positive, Text, Texts, field
from pipegen.yaml.scalars import as_text


def _flag_or_count(value: Any) -> bool | int:
    text = "" if isinstance(value, (dict, list, tuple)) else as_text(value).lower()
    if text in ("true", "false"):
        return text == "true"
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise ValueError("expected true, false or a number of devices")
    return int(text)


FlagOrCount = Annotated[bool | int, BeforeValidator(_flag_or_count)]


class Expect(Layered):
    devices: FlagOrCount | None = field("What `device_probe` must print: true for `gpus`.")
    junit: Texts | None = field("Globs of JUnit files, which must show tests and no failure.")
    min_tests: Positive | None = field("At least this many tests must have been executed.")
    tests: Positive | None = field("Exactly this many tests must have been executed.")
    artifacts: Texts | None = field("Globs that must each match only new, non-empty files.")


class Shard(Layered):
    keeps_nulls: ClassVar[bool] = False

    minutes: Positive | None = field("How long each shard should take at most.")
    max: Positive = field("The most shards that the job may have.", 4)


class HarnessFields(StepModel):
    before: Texts | None = field("Lines that run ahead of the commands, in the same shell.")
    after: Texts | None = field("Lines that run however the job ends, and leave its status alone.")
    working_dir: Text | None = field("Where the job runs. Artifacts are copied from there.")
    keep_going: Flag | None = field("Run every command, and fail if any of them failed.")
    cleanup_minutes: Positive | None = field("Stop the commands this long before the timeout.")
    device_probe: Text | None = field("A command that prints how many GPUs the job sees.")
    log_sections: Flag | None = field("Give each part of the job a `---` section in the log.")
    expect: Expect | None = field("What the job has to prove before it passes.")
    shard: Shard | None = field("Split the job's pytest files by their measured times.")

    @property
    def asks_for_harness(self) -> bool:
        return not _ASK_FOR_HARNESS.isdisjoint(self.model_fields_set)


_ASK_FOR_HARNESS = frozenset(HarnessFields.spellings()) - {"device_probe"}
