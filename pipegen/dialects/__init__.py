"""Other projects' pipeline formats, for `import` and `lint`. No other package names a project."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.dialects.model import Dialect
from pipegen.dialects.vllm.amd_suite import VllmAmdSuite
from pipegen.dialects.vllm.config import config_of, is_config
from pipegen.dialects.vllm.dialect import Vllm
from pipegen.dialects.vllm_omni.dialect import UPLOADER, VllmOmni
from pipegen.dialects.vllm_omni.tables import TABLE_FILES, TABLE_FOLDERS
from pipegen.text.source import Source
from pipegen.yaml.location import Location

__all__ = [
    "NOT_THE_WORK",
    "TABLE_FILES",
    "TABLE_FOLDERS",
    "UPLOADERS",
    "config_of",
    "dialect_of",
    "is_config",
]

NOT_THE_WORK = frozenset({"source_file_dependencies", "automatic_shard", "grade", "optional"})
"""Two jobs that differ only in these private keys run the same thing."""
UPLOADERS = (UPLOADER,)


def dialect_of(
    document: Any, location: Location, tables: Mapping[str, Source] | None = None
) -> Dialect:
    """How to read a document. `tables` has the files of `TABLE_FILES` that were found, by role."""
    config = config_of(location.source)
    if isinstance(document, dict) and (config or Vllm.recognizes(document)):
        return Vllm(document, location, config)
    if isinstance(document, dict) and VllmAmdSuite.recognizes(document):
        return VllmAmdSuite(document, location)
    # This dialect only adds keys to Buildkite's, so it reads plain pipelines too.
    return VllmOmni(document, location, tables or {})
