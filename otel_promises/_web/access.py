"""Access control for the pages: the Host and Origin checks, the token and the session cookie."""

import hashlib
import hmac
import ipaddress
import socket
import time
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.requests import Request

SESSION_SECONDS = 7 * 24 * 3600


class Access:
    """The host names that a server accepts, and its token if it has one."""

    def __init__(self, token: str | None, host: str, more_names: Iterable[str]) -> None:
        self.token = token
        self._is_local = _is_loopback(host.lower())
        self._proxies = {_parse_host(name if "//" in name else f"//{name}") for name in more_names} - {""}
        self._names = {host.lower(), *self._proxies, *(() if self._is_local else [socket.gethostname().lower()])}

    def find_refusal_reason(self, request: Request) -> str | None:
        """Return why the request is refused, if it is: an unknown Host (DNS rebinding) or a cross-site request."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name = _parse_host(f"//{host}")
        if not (name in self._names or _is_loopback(name) or (not self._is_local and _parse_ip(name))):
            return f"This server is not known as “{name[:100]}”. If that is its name, start it with --allow-host."
        is_own = (
            origin is None
            or origin.lower().partition("://")[2] == host
            or _parse_host(origin) in self._proxies - {name}
        )
        # Following a link from elsewhere is fine. Loading a page into another site's own is not.
        is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            request.headers.get("sec-fetch-dest") != "document"
        )
        return None if is_own and not is_embedded else "Another site's page may not use this server."

    def is_authorized(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not self.token or (scheme.lower() == "bearer" and self.is_token(given)):
            return True
        session = request.cookies.get(name_cookie(request), "")
        ends = session.partition(".")[0]
        is_current = ends.isascii() and ends.isdecimal() and len(ends) < 20 and int(ends) > time.time()
        return is_current and hmac.compare_digest(session.encode(), self._sign_session(ends).encode())

    def is_token(self, given: str) -> bool:
        return bool(self.token) and hmac.compare_digest(given.strip().encode(), (self.token or "").encode())

    def create_session(self) -> str:
        """Return a cookie value. Cookies go to every port of a host, so it holds a signature, not the token."""
        return self._sign_session(str(int(time.time()) + SESSION_SECONDS))

    def _sign_session(self, ends: str) -> str:
        return f"{ends}.{hmac.new((self.token or '').encode(), ends.encode(), hashlib.sha256).hexdigest()}"


def name_cookie(request: Request) -> str:
    """Return the session cookie's name. It includes the port, since all servers on a host share cookies."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"otel_promises_session_{port}" if port.isascii() and port.isdecimal() else "otel_promises_session"


def _parse_host(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


def _parse_ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _parse_ip(name)
    return address.is_loopback if address else name == "localhost"
