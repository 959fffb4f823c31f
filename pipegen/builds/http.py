"""One HTTP request, with a limit on its time and its size. The only module that imports httpx."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import httpx

from pipegen import __version__
from pipegen.findings import refusal

# The time limit grows as data arrives. So a large download can finish, but a very slow one fails.
_BYTES_PER_SECOND = 64 << 10
_ERROR_BYTES = 16 << 10

Sink = Callable[[bytes], object]


class RequestError(Exception):
    """The request gave no complete answer."""


class BrokenConnectionError(RequestError):
    """A failure that is worth a second try."""


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    redirect: str | None
    next_page: str | None
    error_body: bytes
    """The start of the body, if the status is not 200."""


class Http:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        try:
            self._certificates = httpx.create_ssl_context()
        except OSError as error:
            raise refusal("api-failure", f"cannot load the trusted certificates: {error}") from None

    def get(self, url: str, token: str | None, sink: Sink, most_bytes: int) -> Answer:
        """The body of a 200 goes to `sink`. Redirects are left to the caller."""
        try:
            # httpx limits each read but not their sum, and only a coroutine can be stopped midway.
            return asyncio.run(self._get(url, token, sink, most_bytes))
        except asyncio.TimeoutError:
            raise RequestError(f"no whole answer within the limit of {self._seconds:g} s") from None
        except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
            raise BrokenConnectionError(str(error) or "the connection broke") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OverflowError, ImportError) as error:
            raise RequestError(str(error) or type(error).__name__) from None

    async def _get(self, url: str, token: str | None, sink: Sink, most_bytes: int) -> Answer:
        deadline = time.monotonic() + self._seconds
        # Checksums are of the stored bytes, and a compressed answer has no limit on its size.
        headers = {"User-Agent": f"pipegen/{__version__}", "Accept-Encoding": "identity"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        # With plain HTTP, a proxy could read the token.
        may_use_proxy = url.startswith("https:")
        async with httpx.AsyncClient(
            verify=self._certificates, timeout=None, trust_env=may_use_proxy
        ) as client:
            request = client.build_request("GET", url, headers=headers)
            response = await asyncio.wait_for(client.send(request, stream=True), self._seconds)
            error_body = bytearray()
            if response.status_code == httpx.codes.OK:
                if await _read(response, sink, most_bytes, deadline) > most_bytes:
                    raise RequestError(f"the answer is larger than {most_bytes:,} bytes")
            else:
                await _read(response, error_body.extend, _ERROR_BYTES, deadline)
        next_page = response.links.get("next", {}).get("url")
        return Answer(
            response.status_code,
            response.headers,
            str(response.next_request.url) if response.next_request else None,
            str(response.url.join(next_page)) if next_page else None,
            bytes(error_body),
        )


async def _read(response: httpx.Response, sink: Sink, most_bytes: int, deadline: float) -> int:
    """Read to the end, or to just past `most_bytes`. Returns the number of bytes read."""
    size, chunks = 0, response.aiter_raw()
    while size <= most_bytes:
        left = deadline + size / _BYTES_PER_SECOND - time.monotonic()
        if (chunk := await asyncio.wait_for(anext(chunks, None), left)) is None:
            break
        size += len(chunk)
        sink(chunk)
    return size
