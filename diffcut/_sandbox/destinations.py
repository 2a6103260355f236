"""Which addresses a build may ask for, and which of its requests get a login."""

import base64
import ipaddress
import os
import re
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from urllib.parse import unquote

import psutil
from httpx2 import URL

from diffcut._system.files import digest

_PACKAGE_FILE = re.compile(r"\.(whl|zip|tgz|tar\.\w+)(\.metadata)?\Z")
# Some registries take a token as a folder of the path, or in the query.
_TOKEN = re.compile(r"(?<=/)(?![a-z_-]+/)[\w-]{16,}(?=/)|(?<==)[^&#]{8,}")
_SHORTEST_SOUGHT = 12
"""A shorter password may well be a word in a package's name."""
_NOT_THE_INTERNET = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
    *("172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3", "::/96", "fc00::/6"),
)
_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class RefusedError(Exception):
    """Its text is a sentence for the user."""


class Destinations:
    """A build may download from the internet, and from the servers that the user has named."""

    def __init__(self, hosts: Iterable[str], *, is_confined: bool) -> None:
        self._hosts = {host.lower() for host in hosts}
        self._is_confined = is_confined
        self._servers: set[str] = set()
        self._logins: dict[str, str] = {}
        """The value of `Authorization`, by the address below which it holds."""
        self._stand_ins: dict[str, str] = {}
        self.secrets: list[str] = []
        self._looked_up: set[str] = set()
        self._looking_up = threading.Lock()

    def admit(self, address: str, login: str | None = None) -> str:
        """Allow an address of the user's. Returns it as a build may see it, with no credential."""
        prefix, scheme, rest = re.split(r"(https?://)", address, maxsplit=1)
        url = URL(scheme + rest)
        self._servers.add(_server(url))
        if url.userinfo:
            login = f"Basic {base64.b64encode(f'{url.username}:{url.password}'.encode()).decode()}"
            self.secrets.append(url.password or url.username)
        if login:
            # After a repository's address, `@` starts the name of a branch.
            self._logins[_server(url) + (url.path.partition("@")[0] if prefix else url.path)] = (
                login
            )
            self.secrets.append(login.partition(" ")[2])
        place, mark, fragment = re.sub(r"\A[^/]*@", "", rest).partition("#")
        return prefix + scheme + _TOKEN.sub(self._stand_in, place) + mark + fragment

    def names(self, host: str) -> bool:
        named = {*self._hosts, *(server.partition("://")[2] for server in self._servers)}
        return any(host in (each, each.rpartition(":")[0].strip("[]")) for each in named)

    def revealed(self, address: str) -> str:
        """A token goes back only into a request to a server that the user has named."""
        for token, stand_in in self._stand_ins.items() if self._is_named(URL(address)) else ():
            address = address.replace(stand_in, token)
        return address

    def hidden(self, text: bytes, source: URL) -> bytes:
        """What a server has said, without the credentials that it may repeat."""
        text = re.sub(rb"(?<=://)[^/\s\"'@]+@(?=%b)" % re.escape(source.raw_host), b"", text)
        for token, stand_in in self._stand_ins.items():
            text = text.replace(token.encode(), stand_in.encode())
        for secret in (each for each in self.secrets if len(each) >= _SHORTEST_SOUGHT):
            text = text.replace(secret.encode(), b"****")
        return text

    def is_private(self, url: URL) -> bool:
        return bool(self.login_for(url)) or any(token in str(url) for token in self._stand_ins)

    def login_for(self, url: URL) -> str | None:
        """The login may open far more than a registry, so it goes only with requests for that."""
        asked = _server(url) + url.path
        if re.search(r"/\.\.[/;]|\\", f"{unquote(url.path)}/"):
            return None
        near = [each for each in [*self._logins] if each.startswith(f"{_server(url)}/")]
        above = [each for each in near if f"{asked}/".startswith(f"{each.rstrip('/')}/")]
        fitting = above or near * is_package_file(url)
        best = max(fitting, key=lambda it: len(os.path.commonprefix([it, asked])), default=None)  # noqa: RUF071
        return best and self._logins[best]

    def follow(self, source: URL, target: URL) -> None:
        """A registry may send a request for a file on to another place."""
        if login := _server(source) == _server(target) and self.login_for(source):
            self._logins.setdefault(_server(target) + target.path, login)
        if self._is_named(source):
            self._servers.add(_server(target))

    def check(self, method: str, url: URL, *, is_direct: bool) -> None:
        is_download = method in ("GET", "HEAD") or url.path.endswith("/git-upload-pack")
        if self._is_confined and not is_download:
            raise RefusedError(f"A build may only download, and it sent a {method} to {url.host}.")
        # Behind a proxy, this machine may well be unable to look a name up.
        flags = 0 if is_direct else socket.AI_NUMERICHOST
        # Once for each server, as name servers drop some of a thousand questions.
        with self._looking_up, suppress(socket.gaierror):
            if _server(url) not in self._looked_up:
                for *_, address in socket.getaddrinfo(url.host, None, flags=flags):
                    self.check_address(url, str(address[0]))
                self._looked_up.add(_server(url))

    def check_address(self, url: URL, address: str) -> None:
        ip = ipaddress.ip_address(address)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if self._is_confined and not self._is_named(url) and any(ip in it for it in _local()):
            place = url.netloc.decode()
            raise RefusedError(
                f"The build was not allowed to reach {place}, which is on this machine or a "
                f"private network. If it needs that server, give --allow-host {place}."
            )

    def _is_named(self, url: URL) -> bool:
        return _server(url) in self._servers or bool({url.host, url.netloc.decode()} & self._hosts)

    def _stand_in(self, token: re.Match[str]) -> str:
        """Always the same one, since a lock file that holds it is used by later builds."""
        return self._stand_ins.setdefault(token[0], f"hidden{digest(token[0])[:12]}")


def is_package_file(url: URL) -> bool:
    return _PACKAGE_FILE.search(url.path) is not None


def _server(url: URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


@cache
def _local() -> list[_Network]:
    own = (it for each in psutil.net_if_addrs().values() for it in each)
    attached = [
        f"{it.address}/{it.netmask or 32}" if it.family == socket.AF_INET else f"{it.address}/64"
        for it in own
        if it.family in (socket.AF_INET, socket.AF_INET6) and "%" not in it.address
    ]
    return [ipaddress.ip_network(each, strict=False) for each in (*_NOT_THE_INTERNET, *attached)]
