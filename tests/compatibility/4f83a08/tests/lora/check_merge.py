import pytest


@pytest.mark.core
def test_merge(): ...


@pytest.mark.slow
def test_large_merge(): ...
