"""The catalogue's files as pydantic models. See docs/reference/api.md.

Each takes the fields of its file, under the same names. What they nest is given as a `dict`.
"""

from pipegen.catalog.hardware import Hardware
from pipegen.catalog.jobs import JobDefinition, JobFile
from pipegen.catalog.platforms import Platform
from pipegen.catalog.settings import Settings

__all__ = ["Hardware", "JobDefinition", "JobFile", "Platform", "Settings"]
