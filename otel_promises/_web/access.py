"""Who may see the pages: the name that they were asked for by, the page that asked, and the token."""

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
    def __init__(self, token: str | None, host: str, more_names: Iterable[str]) -> None:
        self.token = token
        self._is_local = _is_loopback(host.lower())
        self._proxies = {_name_in(name if "//" in name else f"//{name}") for name in more_names} - {""}
        self._names = {host.lower(), *self._proxies, *(() if self._is_local else [socket.gethostname().lower()])}

    def objection_to(self, request: Request) -> str | None:
        """Another site can point a name of its own at this address, and so pass for one of our own pages."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name = _name_in(f"//{host}")
        if not (name in self._names or _is_loopback(name) or (not self._is_local and _address(name))):
            return f"This server is not known as “{name[:100]}”. If that is its name, start it with --allow-host."
        is_own = (
            origin is None or origin.lower().partition("://")[2] == host or _name_in(origin) in self._proxies - {name}
        )
        # Following a link from elsewhere is fine. Loading a page into another site's own is not.
        is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
            request.headers.get("sec-fetch-dest") != "document"
        )
        return None if is_own and not is_embedded else "Another site's page may not use this server."

    def admits(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not self.token or (scheme.lower() == "bearer" and self.is_token(given)):
            return True
        session = request.cookies.get(name_cookie(request), "")
        ends = session.partition(".")[0]
        is_current = ends.isascii() and ends.isdecimal() and len(ends) < 20 and int(ends) > time.time()
        return is_current and hmac.compare_digest(session.encode(), self._session(ends).encode())

    def is_token(self, given: str) -> bool:
        return bool(self.token) and hmac.compare_digest(given.strip().encode(), (self.token or "").encode())

    def new_session(self) -> str:
        """A cookie goes to every port of its host, so it holds a signature and never the token."""
        return self._session(str(int(time.time()) + SESSION_SECONDS))

    def _session(self, ends: str) -> str:
        return f"{ends}.{hmac.new((self.token or '').encode(), ends.encode(), hashlib.sha256).hexdigest()}"


def name_cookie(request: Request) -> str:
    """A host has one set of cookies for all its ports, so two servers on it need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"otel_promises_session_{port}" if port.isascii() and port.isdecimal() else "otel_promises_session"


def _name_in(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"
