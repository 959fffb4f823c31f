"""A hardware entry, in a platform file or in the settings."""

from typing import TYPE_CHECKING, Annotated, Any

from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Converted, Count, Texts, Trait, field
from pipegen.data import listed

GpuCounts = Annotated[tuple[Count, ...], Converted(listed, {"type": ["integer", "array"]})]


class Hardware(JobFields):
    extends: Texts | None = field("Other hardware to start from.", traits=Trait.STRUCTURAL)
    gpu_counts: GpuCounts = field(
        "The GPU counts on offer; [0] for none.", (1,), Trait.STRUCTURAL, min_length=1
    )

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            """Takes all that a file may say, which is more than the fields' types show."""
