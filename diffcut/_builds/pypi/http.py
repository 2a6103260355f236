"""Requests to an index, with its login, certificates and proxy."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from diffcut._builds.pypi.access import LOOPBACK, Connection, Indexes
from diffcut._model.errors import DiffcutError, UsageError
from diffcut._model.redact import redact

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 5
_SILENT_SECONDS = 20
CHECK_LOGIN = "Check the login: in the index's URL, in ~/.netrc, or in UV_INDEX_<NAME>_PASSWORD."
_CHECK_CONNECTION = "Check the index's address and your connection, then try again."


@contextmanager
def get(
    url: str, indexes: Indexes, headers: Mapping[str, str], error: type[DiffcutError]
) -> Iterator["httpx2.Response"]:
    """A response with status 200 or 404. All else, also while it is being read, is an `error`."""
    import httpx2

    shown = redact(url, indexes.secrets)
    try:
        with (
            _client(url, indexes.connection) as client,
            client.stream("GET", url, headers=headers, auth=indexes.login_for(url)) as response,
        ):
            status = response.status_code
            if status not in (200, 404):
                hint = CHECK_LOGIN if status in (401, 403) else _CHECK_CONNECTION
                raise error(f"{shown} answered with status {status}.", hint)
            yield response
    except (httpx2.HTTPError, httpx2.InvalidURL) as cause:
        reason = redact(str(cause), indexes.secrets).rstrip(".") or type(cause).__name__
        raise error(f"Cannot reach {shown}: {reason}.", _CHECK_CONNECTION) from None


def proxy_url(connection: Connection) -> str | None:
    proxy = connection.proxy
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _client(url: str, connection: Connection) -> "httpx2.Client":
    import httpx2

    try:
        return httpx2.Client(
            verify=_tls(url, connection),
            proxy=proxy_url(connection),
            mounts={f"all://{host}": None for host in LOOPBACK},
            timeout=httpx2.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS),
            follow_redirects=True,
        )
    except OSError as error:
        raise UsageError(
            f"Cannot load the certificates for the Python index: {error.strerror}.",
            "Check SSL_CERT_FILE, REQUESTS_CA_BUNDLE, and pip's cert and client-cert settings.",
        ) from None
    except (ImportError, ValueError):
        raise UsageError(
            "Cannot use the proxy that is set up for the Python index.",
            "Give an http or https URL in HTTPS_PROXY, ALL_PROXY and pip's proxy setting.",
        ) from None


def _tls(url: str, connection: Connection) -> ssl.SSLContext:
    import httpx2

    if not connection.verifies(url):
        context = httpx2.create_ssl_context(verify=False)
    elif connection.certificates:
        context = ssl.create_default_context(cafile=connection.certificates)
    else:
        context = httpx2.create_ssl_context()
    if connection.client_certificate:
        context.load_cert_chain(connection.client_certificate)
    return context
