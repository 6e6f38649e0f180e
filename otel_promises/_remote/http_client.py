"""HTTP to a back end that the user named: bounded in time and size, and retried where that can help."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from otel_promises._formats.problems import MAX_RECORD_BYTES
from otel_promises._model.errors import InputError

TRIES = 4
FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_RETRIED = (429, 502, 503, 504, 529)


class UnexpectedReplyError(InputError):
    """The server is there and takes our credentials, so another request may well work."""


@dataclass(frozen=True, slots=True)
class Reply:
    """An HTTP response, read whole."""

    status: int
    body: bytes

    @property
    def excerpt(self) -> str:
        return " ".join(self.body[:200].decode(errors="replace").split())


def parse_headers(given: Sequence[str]) -> dict[str, str]:
    headers = {}
    for header in given:
        if not (match := re.fullmatch(r"([\w-]+)\s*[:=]\s*+([ -~]*)", header.strip(), re.ASCII)):
            raise InputError("a header must be written as `Name: value`, in ASCII")  # its text may be a secret
        headers[match[1]] = match[2]
    return headers


class Client:
    """An HTTP client for one base URL."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        timeout_seconds: float,
        *,
        retries_slow: bool = True,
        patience: int = 1,
    ) -> None:
        """`patience` multiplies the pause after a rate limit that does not say how long to wait."""
        self._retries_slow = retries_slow
        self._patience = patience
        self.name = re.sub(r"//[^/]*@", "//", url).rstrip("/")
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise InputError(f"{self.name}: not a URL; it should start with http:// or https://")
        self._url = url.rstrip("/")
        self._timeout_seconds = timeout_seconds
        # A redirect is never followed: it would take the user's credentials to a place that they did not name.
        self._client = httpx.Client(headers=dict(headers), timeout=timeout_seconds, follow_redirects=False)

    def request(self, method: str, path: str, **options: Any) -> Reply:
        """Send the request, with retries. Raise `InputError` for refused credentials, a redirect or no reply."""
        for attempt in range(TRIES):
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                reply, retry_after = self._send(method, path, options)
            except (httpx.HTTPError, TimeoutError) as error:
                is_slow = isinstance(error, httpx.TimeoutException | TimeoutError)
                cause = f"no reply within {self._timeout_seconds:g} s" if is_slow else f"cannot be reached ({error})"
                if is_slow and not self._retries_slow:
                    raise InputError(f"{self.name}: {cause}") from None
            else:
                if reply.status in (401, 403):
                    hint = "give the tenant with --tenant" if b"org id" in reply.body else "check the credentials"
                    raise InputError(f"{self.name}: refused with {reply.status} ({reply.excerpt}); {hint}")
                if 300 <= reply.status < 400:
                    raise InputError(f"{self.name}: it redirects, as to a login page; give the final address")
                if reply.status not in _RETRIED:
                    return reply
                cause = f"it keeps answering {reply.status} ({reply.excerpt})"
                pause *= self._patience if reply.status == 429 else 1
                pause = min(int(retry_after), _LONGEST_PAUSE_SECONDS) if retry_after.isdecimal() else pause
            if attempt < TRIES - 1:
                time.sleep(pause)
        raise InputError(f"{self.name}: {cause}, after {TRIES} tries")

    def make_unexpected_error(self, reply: Reply, expected: str) -> InputError:
        return UnexpectedReplyError(
            f"{self.name}: answered {reply.status} ({reply.excerpt or 'nothing'}), where {expected} was expected"
        )

    def _send(self, method: str, path: str, options: dict[str, Any]) -> tuple[Reply, str]:
        deadline, body = time.monotonic() + self._timeout_seconds, bytearray()
        with self._client.stream(method, self._url + path, **options) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RECORD_BYTES:
                    raise UnexpectedReplyError(
                        f"{self.name}: a reply is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
                    )
                if time.monotonic() > deadline:
                    raise TimeoutError
        return Reply(response.status_code, bytes(body)), response.headers.get("retry-after", "")
