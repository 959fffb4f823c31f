import pytest

from pipegen.builds.rest import DEFAULT_API, BuildAddress, api_root, build_address
from pipegen.findings import PipegenError


@pytest.mark.parametrize(
    "url",
    [
        "https://buildkite.com/acme/ci/builds/7#0190",
        "https://BUILDKITE.com/acme/ci/builds/7/",
        "https://api.buildkite.com/v2/organizations/acme/pipelines/ci/builds/7",
    ],
)
def test_spellings_of_one_build(url):
    assert build_address(url, api_root(f"{DEFAULT_API}/v2/")) == BuildAddress("acme", "ci", 7)


@pytest.mark.parametrize(
    "url",
    [
        "https://buildkite.com.invalid/acme/ci/builds/7",
        "https://buildkite.com/acme/ci",
        "https://buildkite.com/../ci/builds/7",
        "https://[/acme/ci/builds/7",
    ],
)
def test_urls_that_name_no_build(url):
    with pytest.raises(PipegenError, match="bad-url"):
        build_address(url, api_root(DEFAULT_API))


@pytest.mark.parametrize("url", ["http://api.invalid", "api.invalid", "ftp://127.0.0.1", ""])
def test_the_token_never_travels_in_the_clear(url):
    with pytest.raises(PipegenError, match="must start with https"):
        api_root(url)
