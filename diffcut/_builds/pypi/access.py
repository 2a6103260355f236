"""Where packages come from. The look-up and the installers all read this one record."""

import netrc
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, unquote, urlsplit

from diffcut._common.errors import DiffcutError, UsageError
from diffcut._common.redact import redact
from diffcut._system import http_client
from diffcut._system.files import expanded

if TYPE_CHECKING:
    import httpx2

_T = TypeVar("_T")
Login = tuple[str, str]
CHECK_LOGIN = "Check the login: in the index's URL, in ~/.netrc, or in UV_INDEX_<NAME>_PASSWORD."
_CHECK_CONNECTION = "Check the index's address and your connection, then try again."


@dataclass(frozen=True)
class Index:
    url: str
    """Without a login."""
    login: Login | None = field(default=None, repr=False)
    flat: bool = False
    """One folder or page with the files of every package, as `find-links` names."""

    @classmethod
    def parse(cls, text: str, *, flat: bool = False, base: Path = Path()) -> "Index":
        """From a URL, or from a path relative to `base`."""
        if "://" not in text and not text.startswith("file:"):
            return cls((base / expanded(text)).resolve().as_uri(), flat=flat)
        try:
            parts = urlsplit(text.strip())
            remote = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise _not_a_url() from None
        if not remote and parts.scheme != "file":
            raise _not_a_url()
        user_info, _, host = parts.netloc.rpartition("@")
        user, _, password = user_info.partition(":")
        login = (unquote(user), unquote(password)) if user_info else None
        return cls(parts._replace(netloc=host).geturl(), login, flat)

    @property
    def path(self) -> Path | None:
        return local_path(self.url)

    @property
    def url_with_login(self) -> str:
        if not self.login:
            return self.url
        user, password = (quote(part, safe="") for part in self.login)
        return self.url.replace("://", f"://{user}:{password}@", 1)


@dataclass(frozen=True)
class Indexes:
    default: Index | None
    extras: tuple[Index, ...] = ()
    first_wins: bool = False
    """uv's rule: the first index that has a package hides the rest. pip pools them all."""
    connection: http_client.Network = field(default_factory=http_client.Network)
    unverified_hosts: tuple[str, ...] = ()
    pip_options: tuple[str, ...] = ()

    @property
    def ordered(self) -> tuple[Index, ...]:
        return (*self.extras, self.default) if self.default else self.extras

    @property
    def secrets(self) -> list[str]:
        """Each password, or the user name where that is a token, also as URLs spell it."""
        logins = [index.login for index in self.ordered if index.login]
        plain = [password or user for user, password in logins]
        return [*plain, *(quote(secret, safe="") for secret in plain)]

    def network(self, url: str) -> http_client.Network:
        parts = urlsplit(url)
        verifies = {"*", parts.hostname, parts.netloc}.isdisjoint(self.unverified_hosts)
        return replace(self.connection, verifies=verifies)

    def login_for(self, url: str) -> Login | None:
        """The login for a file: that of the nearest index on the same server, else netrc's."""
        server = urlsplit(url)[:2]
        near = [
            index for index in self.ordered if index.login and urlsplit(index.url)[:2] == server
        ]
        near.sort(key=lambda index: len(os.path.commonprefix([index.url, url])))  # noqa: RUF071
        return near[-1].login if near else netrc_login(url)

    def get(
        self,
        url: str,
        headers: Mapping[str, str],
        read: Callable[["httpx2.Response"], _T],
        error: type[DiffcutError],
    ) -> _T | None:
        """None for status 404. Any other failure is an `error`."""
        network, shown = self.network(url), redact(url, self.secrets)
        try:
            return http_client.get(url, network, headers, read, self.login_for(url), self.secrets)
        except http_client.RequestError as cause:
            if cause.status == 404:
                return None
            hint = CHECK_LOGIN if cause.status in (401, 403) else _CHECK_CONNECTION
            if cause.status:
                raise error(f"{shown} answered with status {cause.status}.", hint) from None
            raise error(f"Cannot reach {shown}: {cause}.", hint) from None


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    return Path(unquote(parts.path)) if parts.scheme == "file" else None


def netrc_login(url: str) -> Login | None:
    host = urlsplit(url).hostname
    try:
        file = expanded(os.environ.get("NETRC") or "~/.netrc")
        # Its `default` login would go to any server that a stranger's project file names.
        entry = netrc.netrc(file).hosts.get(host) if host else None
    except (OSError, UnicodeError, netrc.NetrcParseError):
        return None  # As in pip and uv. A parse error would also quote the password.
    return (entry[0], entry[2] or "") if entry else None


def _not_a_url() -> UsageError:
    # A URL that does not parse cannot be told from its password, so it is not shown.
    return UsageError(
        "The address of a Python index is not a valid http, https or file URL.",
        "Check --index-url and your uv and pip settings. In a password, write '/' as %2F.",
    )
