"""The one server that a recording talks to, and what its URL adds to each request."""

import base64
from dataclasses import dataclass, field
from urllib.parse import urljoin

import httpx2

from diffcut._common.errors import UsageError
from diffcut._record.exchange import Headers

_EXAMPLE = "Give one such as https://api.example.com/v1."


def signs_its_host(headers: Headers) -> bool:
    """An AWS signature covers that header, so to rewrite it would make the request invalid."""
    return any(
        name.lower() == b"authorization" and value.startswith(b"AWS4-") for name, value in headers
    )


@dataclass(frozen=True)
class Upstream:
    origin: str
    """The scheme, the host and the port."""
    path: str
    """With no slash at the end. The proxy's address ends in it too, so no path needs rewriting."""
    query: str = field(repr=False)
    login: str = field(repr=False)
    """The URL's user and password, as the value of an Authorization header."""

    @classmethod
    def parse(cls, text: str) -> "Upstream":
        # No message quotes the text, since a login cannot be found in a URL that is malformed.
        try:
            url = httpx2.URL(text.strip())
            is_valid = bool(url.host) and b"%" not in url.raw_host
        except (httpx2.InvalidURL, UnicodeError):
            is_valid = False
        if is_valid and url.scheme in ("ws", "wss"):
            raise UsageError(
                "diffcut record cannot record a WebSocket.",
                "Export a HAR file from Chrome's DevTools, or write the messages in a .jsonl file.",
            )
        if not is_valid or url.scheme not in ("http", "https") or not 0 < (url.port or 1) < 65536:
            raise UsageError("--upstream is not a valid http:// or https:// URL.", _EXAMPLE)
        path, _, query = url.raw_path.decode().partition("?")
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        origin = f"{url.scheme}://{url.netloc.decode()}"
        return cls(origin, path.rstrip("/"), query, f"Basic {login}" if url.userinfo else "")

    def target(self, asked: str) -> str:
        path, _, query = asked.partition("?")
        own = query.split("&") if query else []
        names = {pair.partition("=")[0] for pair in own}
        added = [p for p in self.query.split("&") if p and p.partition("=")[0] not in names]
        return f"{path}?{'&'.join(own + added)}" if added else asked

    def headers(self, sent: Headers) -> Headers:
        own = (value for name, value in sent if name.lower() == b"host" and signs_its_host(sent))
        headers = [(b"Host", next(own, self.origin.partition("://")[2].encode()))]
        headers += [(name, value) for name, value in sent if name.lower() != b"host"]
        if self.login and not any(name.lower() == b"authorization" for name, _ in sent):
            headers.append((b"Authorization", self.login.encode()))
        return headers

    def local_target(self, location: str) -> str | None:
        """The path and query of a URL on this server. None if the URL is elsewhere."""
        try:
            url, own = httpx2.URL(urljoin(self.origin, location)), httpx2.URL(self.origin)
        except (httpx2.InvalidURL, ValueError):
            return None
        is_here = (url.scheme, url.raw_host, url.port) == (own.scheme, own.raw_host, own.port)
        return url.raw_path.decode() if is_here else None
