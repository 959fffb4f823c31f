import runpy

import pytest


@pytest.fixture
def judge(shared):
    """The independent judge: the differences between two texts."""
    return runpy.run_path(str(shared / "tools/same_pipeline.py"))["differences"]
