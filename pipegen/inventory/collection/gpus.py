"""How many GPUs a test asks for on a platform."""

from __future__ import annotations

import re

from pipegen.inventory.model import Case

# A mark usually says `rocm` where a platform says `amd`.
_VENDORS = {"nvidia": "cuda", "amd": "rocm", "hip": "rocm", "intel": "xpu", "ascend": "npu"}
_VENDORS |= {name: name for name in (*_VENDORS.values(), "musa", "tpu", "hpu")}


def vendor_in(name: str) -> str:
    """`rocm` for `distributed_rocm` or `amd-mi300`. Empty if the name has none."""
    return next((_VENDORS[w] for w in re.findall("[a-z]+", name.lower()) if w in _VENDORS), "")


def gpus_needed(case: Case, platform: str) -> int:
    def applies(where: str) -> bool:
        return where.lower() in ("", platform) or "" != vendor_in(where) == vendor_in(platform)

    marks = (mark for mark in case.marks if mark.gpus and mark.is_certain)
    return max((mark.gpus for mark in marks if applies(mark.platform)), default=0)
