import time

import pytest

from pipegen.cli.builds import api_client
from tests.support.fake_api import (
    BUILDS,
    TOKEN,
    FakeApi,
    Server,
    artifact,
    build,
    drip,
    job,
    raw,
    reply,
    stall,
)

A = "amd-ready-a"
PASSING = build(job(A, id="j"))


@pytest.fixture
def storage():
    """Any host but the API's."""
    with Server() as server:
        yield server


@pytest.fixture
def api(storage, monkeypatch):
    monkeypatch.setenv("BUILDKITE_API_TOKEN", TOKEN)
    with FakeApi(storage) as server:
        server.publish(PASSING)
        yield server


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.fixture
def fetch(qualify, api):
    def run(*options, url=f"{api.url}{BUILDS}/7"):
        result = qualify(options=["--api-url", api.url, *options, url])
        assert TOKEN not in result.stdout + result.stderr
        assert not any(api.storage.authorizations)
        return result

    return run


def refused(result):
    assert (result.status, result.stdout, len(result.findings)) == (1, "", 1)
    return result.findings[0]


def test_a_page_is_fetched_from_the_api_with_its_retried_jobs(api, fetch):
    api.publish(build(job(A, state="failed", exit_status=1, retried=True), job(A, 6)))
    result = fetch(url="https://buildkite.com/acme/ci/builds/7/steps/canvas?sid=1#job")
    assert "passed at attempt 2" in result.stdout


def test_artifacts_are_paged_and_downloaded_from_storage(api, storage, fetch):
    for number in range(205):
        api.upload("another job", f"out/{number}", b"")
    api.upload("j", "out/a", b"content")
    assert fetch("--artifacts").ok().json["builds"][0]["artifacts"]["verified"] == 1
    assert (len(api.requests), len(storage.requests)) == (5, 1)


def test_a_saved_build_can_fetch_its_artifacts(api, qualify):
    api.upload("j", "out/a", b"content")
    qualify(PASSING, options=["--api-url", api.url, "--artifacts"]).ok()


def test_damaged_and_vanished_downloads(api, storage, fetch):
    api.upload("j", "out/a", b"content")
    api.upload("j", "out/b", b"content")
    storage.files = {"/downloads/0": b"CONTENT"}
    faults = fetch("--artifacts").json["builds"][0]["artifacts"]["faults"]
    assert [fault["problem"] for fault in faults] == [
        "does not match its SHA-1 checksum",
        "cannot be read: HTTP 404",
    ]


def test_a_download_that_breaks_starts_afresh(api, storage, fetch):
    api.upload("j", "out/a", b"content")
    storage.faults = [reply(200, b"con", {"Content-Length": 7})]
    fetch("--artifacts").ok()


def test_a_foreign_download_url_gets_no_token(api, storage, fetch):
    api.upload("j", "out/a", b"content", download_url=f"{storage.url}/downloads/0")
    fetch("--artifacts").ok()
    assert storage.authorizations == [None]


def test_foreign_pages_and_redirects_are_not_followed(api, storage, fetch):
    api.faults = [api.answer, reply(200, [], {"Link": f'<{storage.url}/2>; rel="next"'})]
    assert "another host" in refused(fetch("--artifacts"))
    api.faults = [reply(302, headers={"Location": storage.url})]
    assert "another host" in refused(fetch())
    assert storage.requests == []


def test_a_mistyped_host_is_never_asked(api, storage, fetch):
    for url in (storage.url, storage.url.replace("//", "//buildkite.com@")):
        assert "--api-url" in refused(fetch(url=f"{url}/acme/ci/builds/7?access_token={TOKEN}"))
    assert api.requests == storage.requests == []


def test_a_renamed_pipeline_redirects_within_the_api(api, fetch):
    api.faults = [reply(301, headers={"Location": f"{BUILDS}/7"})]
    fetch().ok()


def test_rate_limits_and_passing_failures_are_waited_out(api, fetch, pauses):
    api.faults = [
        reply(429, headers={"RateLimit-Reset": 3, "RateLimit-User-Reset": 17}),
        reply(429, headers={"RateLimit-Reset": 86400}),
        reply(429, headers={"RateLimit-Reset": "soon"}),
        reply(502),
        raw(b""),
    ]
    assert "trying again in 17 s" in fetch().ok().stderr
    assert pauses == [17, 60, 60, 1, 4]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (reply(401, {"message": f"bad token {TOKEN}"}), "[REDACTED]); check BUILDKITE_API_TOKEN"),
        (reply(403), "read_builds"),
        (reply(429), "HTTP 429"),
        (reply(500, b"<html>"), "HTTP 500"),
        (reply(302, headers={"Location": f"{BUILDS}/7"}), "too many redirects"),
        (reply(302), "HTTP 302"),
        (reply(200, b"<html>"), "not JSON"),
        (reply(200, {"message": TOKEN}), "not a Buildkite build"),
        (reply(200, build(number=8)), "answered with build 8"),
        (raw(f"{TOKEN}\r\n\r\n".encode()), "cannot fetch"),
    ],
)
def test_failures_and_nonsense(api, fetch, fault, message):
    api.faults = [fault] * 10
    assert message in refused(fetch())


@pytest.mark.parametrize(
    "fault",
    [stall, drip(b"HTTP/1.1 200 OK\r\nX-Slow: "), drip(b"HTTP/1.1 200 OK\r\n\r\n")],
    ids=["stall", "headers", "body"],
)
def test_every_request_has_a_time_limit(api, fetch, fault):
    api.faults = [fault]
    assert "within the limit of 1 s" in refused(fetch("--timeout", 1))


def test_pages_that_go_round(api, fetch):
    page = reply(200, [artifact("j", "out/a", b"")], {"Link": '<?page=2>; rel="next"'})
    api.faults = [api.answer, *[page] * 5]
    assert "never end" in refused(fetch("--artifacts"))


@pytest.mark.parametrize("token", ["", f"{TOKEN}\nX-Header: 1"])
def test_a_token_that_is_none(api, fetch, monkeypatch, token):
    monkeypatch.setenv("BUILDKITE_API_TOKEN", token)
    assert "[bad-token]" in refused(fetch())
    assert api.requests == []


def test_only_passed_pushes_to_the_branch_give_a_passed_commit(api):
    others = [
        {"state": "failed"},
        {"blocked": True},
        {"source": "schedule"},
        {"pull_request": {"id": "1"}},
        {"branch": "main-2"},
    ]
    for number, fields in enumerate([{}, {"pull_request": {}}, *others, {}], 10):
        push = build(job("a"), number=number, commit=str(number), branch="main", source="webhook")
        api.publish(push | fields)
    found = api_client(api.url).passed_commits("acme", "ci", "main", ["a"], 17, any)
    assert list(found) == ["11", "10"]
