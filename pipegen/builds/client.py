"""Fetching builds and artifacts. Only the API gets the token, and it is never printed."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from pipegen.builds import rest
from pipegen.builds.http import Answer, BrokenConnectionError, Http, RequestError, Sink
from pipegen.builds.rest import ArtifactRecord, BuildAddress, BuildRecord, ListedBuild
from pipegen.findings import PipegenError, refusal
from pipegen.selection.model import FAILED_IN_VARIABLE, ONLY_VARIABLE
from pipegen.text.secrets import SHORTEST_SECRET

_MOST_REDIRECTS = 5
_MOST_PAGES = 1000
_MOST_BUILDS_ASKED = 20  # a user has 50 requests a minute
_LARGEST_ARTIFACT = 10 << 30
_PAUSES_AFTER_FAILURE = (1, 4)
_MOST_RATE_LIMIT_WAITS = 5
_RATE_LIMIT_WINDOW = 60
_RESET_HEADERS = ("RateLimit-Reset", "RateLimit-User-Reset", "Retry-After")
_ADVICE = {
    401: "check BUILDKITE_API_TOKEN",
    403: "the token needs the scopes read_builds and, for artifacts, read_artifacts",
    404: "check the URL, and that the token has access to the organization",
}

T = TypeVar("T")


class _StatusError(RequestError):
    def __init__(self, answer: Answer) -> None:
        super().__init__(f"HTTP {answer.status}{_explanation(answer.error_body)}")
        self.status = answer.status


class Client:
    def __init__(self, root: str, token: str, seconds: float, note: Callable[[str], None]) -> None:
        """`root` comes from `rest.api_root`. `note` is called before every wait."""
        if not re.fullmatch(r"[\w.~+/=:-]+", token, re.ASCII):
            raise refusal("bad-token", "BUILDKITE_API_TOKEN holds characters that no token has")
        self._root, self._token, self._note = root, token, note
        self._http = Http(seconds)

    def build(self, address: BuildAddress) -> BuildRecord:
        url = f"{self._root}{address.api_path}?include_retried_jobs=true"
        build = rest.parse_build(str(address), self._json(url, str(address))[0])
        if build.number != address.number:
            raise self._failure(str(address), f"the API answered with build {build.number}")
        return build

    def passed_commits(
        self,
        organization: str,
        pipeline: str,
        branch: str,
        keys: Collection[str],
        before: int | None,
        is_narrower: Callable[[Iterable[str]], bool],
    ) -> Iterator[str]:
        """The commits of the branch's passed push builds that ran one of `keys`, newest first.

        `before` leaves out the build with that number and all later ones. `is_narrower`
        leaves out a build by the keys of its meta-data.
        """
        name = f"the builds of {organization}/{pipeline}"
        query = f"{urlencode({'branch': branch})}&state=passed&exclude_jobs=true&per_page=100"
        url = f"{self._root}{rest.builds_path(organization, pipeline)}?{query}"
        builds = rest.parse_list(ListedBuild, name, self._json(url, name)[0], "builds")
        pushes = [
            build
            for build in sorted(builds, key=lambda build: -build.number)
            if build.is_passed_push_to(branch) and (before is None or build.number < before)
        ]
        # One request each: a whole page of builds with their jobs can be too large.
        for push in pushes[:_MOST_BUILDS_ASKED]:
            build = self.build(BuildAddress(organization, pipeline, push.number))
            if build.variable(ONLY_VARIABLE) or build.variable(FAILED_IN_VARIABLE):
                continue  # it was not a full test
            if isinstance(build.meta_data, dict) and is_narrower(build.meta_data):
                continue
            if any(job.state == "passed" and job.step_key in keys for job in build.jobs):
                yield push.commit

    def artifacts(self, address: BuildAddress) -> list[ArtifactRecord]:
        name = f"{address}/artifacts"
        url: str | None = f"{self._root}{address.api_path}/artifacts?per_page=100"
        found: dict[ArtifactRecord, None] = {}
        seen: set[str] = set()
        while url:
            if url in seen or len(seen) == _MOST_PAGES:
                raise self._failure(name, "the pages never end")
            seen.add(url)
            data, url = self._json(url, name)
            found.update(dict.fromkeys(rest.parse_list(ArtifactRecord, name, data, "artifacts")))
        return list(found)

    def read(self, artifact: ArtifactRecord, receiver: type[rest.T]) -> rest.T:
        if not artifact.download_url:
            raise rest.UnavailableError("it has no download_url")
        try:
            return self._fetch(artifact.download_url, receiver, receiver.update, _LARGEST_ARTIFACT)[
                0
            ]
        except RequestError as error:
            if isinstance(error, _StatusError) and error.status in (403, 404, 410):
                raise rest.UnavailableError(self._redacted(str(error))) from None
            raise self._failure(artifact.path, str(error)) from None

    def _json(self, url: str, name: str) -> tuple[Any, str | None]:
        """The data, and the URL of the next page."""
        try:
            body, answer = self._fetch(
                url, bytearray, bytearray.extend, rest.LARGEST_JSON, api_only=True
            )
            return self._redacted(rest.parse_json(name, bytes(body))), answer.next_page
        except RecursionError:
            raise self._failure(name, "the answer is nested too deeply") from None
        except RequestError as error:
            advice = _ADVICE.get(error.status) if isinstance(error, _StatusError) else None
            raise self._failure(name, f"{error}; {advice}" if advice else str(error)) from None

    def _fetch(
        self,
        url: str,
        start: Callable[[], T],
        add: Callable[[T, bytes], None],
        most_bytes: int,
        api_only: bool = False,
    ) -> tuple[T, Answer]:
        """Retry until the answer is complete. Each try collects its body in a new `start()`."""
        pauses, waits = list(_PAUSES_AFTER_FAILURE), _MOST_RATE_LIMIT_WAITS
        while True:
            body = start()
            try:
                answer = self._follow(url, partial(add, body), most_bytes, api_only)
            except BrokenConnectionError as error:
                failure: RequestError = error
            else:
                if answer.status == 200:
                    return body, answer
                failure = _StatusError(answer)
                if answer.status == 429 and waits:
                    waits -= 1
                    self._wait(_seconds_to_reset(answer), "the API's rate limit is used up")
                    continue
                if answer.status < 500:
                    raise failure
            if not pauses:
                raise failure
            self._wait(pauses.pop(0), str(failure))

    def _follow(self, url: str, sink: Sink, most_bytes: int, api_only: bool) -> Answer:
        is_trusted = True
        for _ in range(1 + _MOST_REDIRECTS):
            # After a redirect to another host, even a redirect back to the API gets no token.
            is_trusted = is_trusted and self._is_api(url)
            if api_only and not is_trusted:
                raise RequestError(f'the API points to another host, "{rest.origin(url)[1]}"')
            answer = self._http.get(url, self._token if is_trusted else None, sink, most_bytes)
            if not answer.redirect:
                return answer
            url = answer.redirect
        raise RequestError("too many redirects")

    def _is_api(self, url: str) -> bool:
        return rest.origin(url) == rest.origin(self._root)

    def _wait(self, seconds: int, reason: str) -> None:
        self._note(f"{self._redacted(reason)}; trying again in {seconds} s")
        time.sleep(seconds)

    def _failure(self, name: str, reason: str) -> PipegenError:
        return refusal("api-failure", f"cannot fetch {name}: {self._redacted(reason)}")

    def _redacted(self, value: Any) -> Any:
        """Hide the token. An error may quote it, and so may a label that upload expanded."""
        if isinstance(value, dict):
            return {key: self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        if isinstance(value, str) and len(self._token) >= SHORTEST_SECRET:
            return value.replace(self._token, "[REDACTED]")
        return value


def _seconds_to_reset(answer: Answer) -> int:
    """Wait for the longest of the rate limits. None lasts longer than a minute."""
    given = (answer.headers.get(name, "") for name in _RESET_HEADERS)
    seconds = [int(text) for text in given if re.fullmatch("[0-9]{1,12}", text)]
    return min(max(seconds, default=_RATE_LIMIT_WINDOW), _RATE_LIMIT_WINDOW) or 1


def _explanation(body: bytes) -> str:
    """The API's message. A long one is dropped: if it were cut, half a token might show."""
    try:
        message = json.loads(body)["message"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return f" ({message})" if isinstance(message, str) and 0 < len(message) <= 300 else ""
