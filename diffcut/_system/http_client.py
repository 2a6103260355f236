"""The one HTTP client: for registries, for files that the user names, and for GitHub."""

import ipaddress
import os
import re
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from diffcut._common.errors import UsageError
from diffcut._common.redact import redact

if TYPE_CHECKING:
    import httpx2

_T = TypeVar("_T")

LOOPBACK = ("localhost", "127.0.0.1", "::1")
"""Hosts that no proxy can reach on our behalf."""
RETRIES = 3
"""As many as uv makes. npm makes two."""
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_PASSING = (408, 420, 429)
"""With any status from 500 on, those after which uv or npm tries again."""
_CONNECT_SECONDS = 5


def variable(name: str) -> str:
    """A proxy variable, which may be in either case."""
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def usual_proxy(url: str, chosen: str | None = None) -> str | None:
    """The proxy for an address, by the variables that uv, pip and curl read."""
    parts = urlsplit(url)
    if parts.hostname in LOOPBACK or is_exempt(url, variable("no_proxy")):
        return None
    return chosen or variable(f"{parts.scheme}_proxy") or variable("all_proxy") or None


def is_exempt(url: str, no_proxy: str) -> bool:
    """Each entry is `*`, a domain with those below it, perhaps with a port, or a network."""
    parts = urlsplit(url)
    places = f".{parts.hostname}", f".{parts.hostname}:{parts.port}"
    for entry in re.findall(r"[^,\s]+", no_proxy.lower()):
        if entry == "*" or any(place.endswith(f".{entry.lstrip('*.')}") for place in places):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(parts.hostname or "") in ipaddress.ip_network(entry, False):
                return True
    return False


@dataclass(frozen=True)
class Network:
    """How to reach a server, as the user's installer is set up to."""

    verifies: bool = True
    authorities: str | None = None
    """The text of the certificates to trust in place of the usual ones."""
    extra_authorities: str | None = None
    """A file or a folder of certificates to trust as well."""
    client_certificate: str | None = None
    proxy_for: Callable[[str], str | None] = field(default=usual_proxy, repr=False)
    silent_seconds: float = 30
    retries: int = RETRIES
    settings: str = "the proxy variables and SSL_CERT_FILE"
    """Where these come from, for the message if one cannot be used."""


class RequestError(Exception):
    """No answer came, or not a good one. The cause holds no secret."""

    def __init__(self, cause: str, status: int | None = None, pause: float | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.pause = pause
        """The least time to wait before another try. None if that would not help."""


def client(network: Network, headers: Mapping[str, str]) -> "httpx2.Client":
    import httpx2  # It is slow to import, and `diffcut report` needs none of it.

    tls = _tls(network)
    routes: dict[str | None, httpx2.HTTPTransport] = {}

    class ByAddress(httpx2.BaseTransport):
        """A redirect may need another proxy, and one that is not needed must not be in the way."""

        def handle_request(self, request: httpx2.Request) -> httpx2.Response:
            if (proxy := network.proxy_for(str(request.url))) not in routes:
                try:
                    through = proxy and _with_scheme(proxy)
                    route = httpx2.HTTPTransport(tls, proxy=through, limits=httpx2.Limits())
                    routes.setdefault(proxy, route)
                except (ValueError, httpx2.InvalidURL):
                    raise UsageError(
                        "Cannot use the proxy that is set up: it is no http, https or socks5 URL.",
                        f"Check {network.settings}.",
                    ) from None
            return routes[proxy].handle_request(request)

        def close(self) -> None:
            for route in routes.values():
                route.close()

    timeout = httpx2.Timeout(network.silent_seconds, connect=_CONNECT_SECONDS)
    return httpx2.Client(headers=headers, transport=ByAddress(), trust_env=False, timeout=timeout)


def direct_transport() -> "httpx2.AsyncHTTPTransport":
    """For passing requests on as they are: it uses no proxy, and never retries or redirects."""
    import httpx2

    return httpx2.AsyncHTTPTransport(_tls(Network()), limits=httpx2.Limits(max_connections=None))


def get(
    url: str,
    network: Network,
    headers: Mapping[str, str],
    read: Callable[["httpx2.Response"], _T],
    login: tuple[str, str] | None = None,
    secrets: Sequence[str] = (),
) -> _T:
    """What `read` makes of a response with status 200. All else is a RequestError.

    After a passing fault, also one in mid-body, it starts over.
    """
    with client(network, headers) as session:
        for tries in range(network.retries):
            try:
                return _get_once(session, url, read, login, secrets)
            except RequestError as error:
                if error.pause is None:
                    raise
                time.sleep(min(max(error.pause, _FIRST_PAUSE * 2**tries), _LONGEST_PAUSE))
        return _get_once(session, url, read, login, secrets)


def _get_once(
    session: "httpx2.Client",
    url: str,
    read: Callable[["httpx2.Response"], _T],
    login: tuple[str, str] | None,
    secrets: Sequence[str],
) -> _T:
    import httpx2
    from socksio import SOCKSError

    try:
        # httpx2 drops the login when a redirect leaves the origin.
        with session.stream("GET", url, auth=login, follow_redirects=True) as response:
            if (status := response.status_code) == 200:
                return read(response)
            asked = response.headers.get("retry-after", "")
            pause = int(asked[:9]) if asked.isdecimal() else 0
            is_passing = status >= 500 or status in _PASSING
            cause = f"it answered with status {status}"
            raise RequestError(cause, status, pause if is_passing else None)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError, SOCKSError) as error:
        cause = redact(str(error), secrets).rstrip(".") or type(error).__name__
        is_passing = isinstance(error, httpx2.TransportError) and "CERTIFICATE" not in cause
        raise RequestError(cause, pause=0 if is_passing else None) from None


def _with_scheme(proxy: str) -> str:
    """Desktop settings write `socks://` for SOCKS 5."""
    return re.sub(r"\Asocks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"


def _tls(network: Network) -> ssl.SSLContext:
    import httpx2

    try:
        if network.verifies and network.authorities:
            context = ssl.create_default_context(cadata=network.authorities)
        else:
            context = httpx2.create_ssl_context(verify=network.verifies)
        # uv reads SSL_CERT_DIR beside SSL_CERT_FILE, where httpx2 takes only the first.
        if (folder := os.environ.get("SSL_CERT_DIR")) and not network.authorities:
            context.load_verify_locations(capath=folder)
        if (extra := network.extra_authorities) and Path(extra).is_dir():
            context.load_verify_locations(capath=extra)
        elif extra:
            context.load_verify_locations(extra)
        if network.client_certificate:
            context.load_cert_chain(network.client_certificate)
    except OSError as error:
        raise UsageError(
            f"Cannot load the certificates that are set up: {error.strerror}.",
            f"Check {network.settings}.",
        ) from None
    return context
