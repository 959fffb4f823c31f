import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipegen.buildkite.globs import Glob, GlobError
from tests.support.paths import vectors


def test_agrees_with_the_agent(shared):
    recorded = vectors("globs")
    for case in recorded["cases"]:
        if "error" in case:
            with pytest.raises(GlobError):
                Glob(case["pattern"])
        else:
            assert list(filter(Glob(case["pattern"]).matches, recorded["paths"])) == case["matches"]


@settings(max_examples=300)
@given(st.text("ab*?", max_size=6), st.text("ab", max_size=6))
def test_within_one_folder_it_is_the_shells_glob(pattern, name):
    assert Glob(pattern).matches(name) == fnmatch.fnmatchcase(name, pattern)


@settings(max_examples=300)
@given(st.text("a/*?[]{},^\\", max_size=10))
def test_any_text_matches_itself_once_escaped(text):
    assert Glob("".join(f"\\{character}" for character in text)).matches(text)


def test_a_pattern_that_would_stall_a_regex():
    assert not Glob("*a" * 40 + "b").matches("a" * 200)


def test_deep_nesting_is_refused():
    with pytest.raises(GlobError, match="nested"):
        Glob("{" * 5000 + "}" * 5000)
