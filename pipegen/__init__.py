"""Buildkite pipelines from one catalogue of test jobs.

The names in `__all__` are the public API. So is `pipegen.models`. Other submodules may change.
"""

TYPE_CHECKING = False  # importing `typing` for it would slow down `pipegen --version`
if TYPE_CHECKING:
    from pipegen.api import Job, Pipeline, Project, Run, Test, build, load
    from pipegen.findings import Finding, PipegenError
else:

    def __getattr__(name: str) -> object:
        """The API is imported on first use, since the program and the plugin start here too."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pipegen import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__


__version__ = "0.3.0"
__all__ = [
    "Finding",
    "Job",
    "PipegenError",
    "Pipeline",
    "Project",
    "Run",
    "Test",
    "__version__",
    "build",
    "load",
]
