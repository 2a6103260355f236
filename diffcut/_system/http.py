"""The one HTTP client: for registries, for files that the user names, and for GitHub."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from diffcut._model.errors import UsageError
from diffcut._model.redact import redact

if TYPE_CHECKING:
    import httpx2

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
"""Hosts that no proxy can reach on our behalf."""
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Network:
    """How to reach a server, as the user's installer is set up to."""

    verifies: bool = True
    authorities: str | None = None
    """A file, or the text, of the certificates to trust in place of the usual ones."""
    extra_authorities: str | None = None
    client_certificate: str | None = None
    proxy: str | None = field(default=None, repr=False)
    reads_proxy_variables: bool = True
    silent_seconds: float = 20
    settings: str = "the proxy variables and SSL_CERT_FILE"
    """Where these come from, for the message if one cannot be used."""


class RequestError(Exception):
    """No answer came, or not a good one. The cause holds no secret."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def client(network: Network, headers: Mapping[str, str]) -> "httpx2.Client":
    import httpx2  # It is slow to import, and `diffcut report` needs none of it.

    try:
        return httpx2.Client(
            headers=headers,
            verify=_tls(network),
            proxy=network.proxy,
            trust_env=network.reads_proxy_variables,
            mounts={f"all://{host}": None for host in LOOPBACK if network.reads_proxy_variables},
            timeout=httpx2.Timeout(network.silent_seconds, connect=_CONNECT_SECONDS),
        )
    except OSError as error:
        problem = f"Cannot load the certificates that are set up: {error.strerror}."
    except (ImportError, ValueError):
        problem = "Cannot use the proxy that is set up, which must be an http or https URL."
    raise UsageError(problem, f"Check {network.settings}.")


@contextmanager
def get(
    url: str,
    network: Network,
    headers: Mapping[str, str],
    login: tuple[str, str] | None = None,
    secrets: Sequence[str] = (),
) -> Iterator["httpx2.Response"]:
    """A response with status 200. All else, also while it is being read, is a RequestError."""
    import httpx2

    try:
        # httpx2 drops the login when a redirect leaves the origin.
        with (
            client(network, headers) as session,
            session.stream("GET", url, auth=login, follow_redirects=True) as response,
        ):
            if (status := response.status_code) != 200:
                raise RequestError(f"it answered with status {status}", status)
            yield response
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        cause = redact(str(error), secrets).rstrip(".")
        raise RequestError(cause or type(error).__name__) from None


def _tls(network: Network) -> ssl.SSLContext:
    import httpx2

    if not (network.verifies and network.authorities):
        context = httpx2.create_ssl_context(verify=network.verifies)
    elif "\n" in network.authorities:
        context = ssl.create_default_context(cadata=network.authorities)
    else:
        context = ssl.create_default_context(cafile=network.authorities)
    if network.extra_authorities:
        context.load_verify_locations(network.extra_authorities)
    if network.client_certificate:
        context.load_cert_chain(network.client_certificate)
    return context
