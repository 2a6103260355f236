"""What a recording may show of headers and URLs, and which credentials a body repeats.

A header is saved only if it is known to be harmless, and a query never is. The values that were
left out are remembered, so that they can be found again in bodies, paths and the saved headers.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, unquote, unquote_plus

from diffcut._record.exchange import Exchange, Headers

HIDDEN = "REDACTED"

_KEPT = re.compile(
    r"accept(-encoding)?|allow|cache-control|content-(type|length|encoding)|transfer-encoding"
    r"|date|location|retry-after(-ms)?|x-should-retry|user-agent|last-event-id"
    r"|mcp-(session-id|protocol-version|method|name)|anthropic-(version|beta)|openai-beta"
    r"|(x-|x-amzn-)?request-?id|x-amzn-(errortype|bedrock-content-type)"
    r"|x-vercel-ai-(data|ui-message)-stream"
)
_SECRET_NAME = re.compile(r"auth|key|token|secret|pass|pwd|sig|credential|session|jwt", re.I)
_HARMLESS_NAME = re.compile(
    r"host|origin|referer|.*(model|version|deployment)|x-stainless-.*|idempotency-key"
    r"|max_.*tokens|.*ratelimit-.*"
)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)\S{8,}|\S{16,}")
_SHORTEST = 4
# A dummy key such as "test" must not spoil the path /test.
_SHORTEST_HIDDEN = 8
_PARAMETER = re.compile(r'=("[^"]*"|[^\s;,]+)')
_LOGIN = re.compile(r"(?<=//)[^/]*@")
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/])')
_PIECE = re.compile(r'"(\w{1,40})": ?"([^"]*)"|^data: ?([^{\r\n]*)\r?$', re.MULTILINE)


class Credentials:
    def __init__(self) -> None:
        self._sources: dict[str, str] = {}
        """Each credential, with the words for where it was seen."""

    def learn(self, exchange: Exchange) -> None:
        self.learn_query(exchange.target)
        self.learn_query(exchange.response.header("location"))
        for name, value in _texts(exchange.request.headers):
            self.learn_header(name, value)
        for name, value in _texts(exchange.response.headers):
            # A server's other headers hold ids, which its bodies often repeat.
            if name == "set-cookie" or _SECRET_NAME.search(name):
                self.learn_header(name, value)

    def learn_query(self, url: str) -> None:
        for pair in url.partition("?")[2].split("&"):
            name, has_value, value = pair.partition("=")
            for form in (unquote, unquote_plus):
                self._add(name if has_value else "", form(value or name), "the query")

    def learn_header(self, name: str, value: str) -> None:
        if _KEPT.fullmatch(name):
            return
        if name in ("cookie", "set-cookie"):
            for cookie in value.split(";")[: 1 if name == "set-cookie" else None]:
                key, _, content = cookie.strip().partition("=")
                self._add(key, unquote((content or key).strip('"')), "a cookie")
            return
        source = f"the header {name}"
        scheme, _, token = value.partition(" ")
        self._add(name, value, source)
        self._add(name, token.strip(), source)
        for content in _PARAMETER.findall(token):  # As in AWS's signatures.
            for part in (content.strip('"'), content.strip('"').partition("/")[0]):
                self._add("", part, source)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                user, _, password = base64.b64decode(token).decode().partition(":")
                self._add("" if password else name, user, source)
                self._add(name, password, source)

    def _add(self, name: str, value: str, source: str) -> None:
        if _HARMLESS_NAME.fullmatch(name):
            return
        if len(value) >= _SHORTEST if _SECRET_NAME.search(name) else _LOOKS_RANDOM.fullmatch(value):
            self._sources.setdefault(value, source)

    def hide(self, text: str) -> str:
        for secret in sorted(self._sources, key=len, reverse=True):
            if len(secret) >= _SHORTEST_HIDDEN:
                for form in (secret, quote(secret), quote(secret, safe="")):
                    text = text.replace(form, HIDDEN)
        return text

    def url(self, url: str) -> str:
        """Without its login, its query, its fragment and any credential in its path."""
        return self.hide(_LOGIN.sub("", re.split("[?#]", url)[0], count=1))

    def headers(self, headers: Headers) -> list[tuple[str, str]]:
        return [
            (name, self.url(value) if name == "location" else self.hide(value))
            for name, value in _texts(headers)
            if _KEPT.fullmatch(name)
        ]

    def found_in(self, body: bytes) -> list[str]:
        """Where each credential that the body holds was seen."""
        texts = set(_readings(body.decode(errors="replace")))
        found = (at for secret, at in self._sources.items() if any(secret in t for t in texts))
        return list(dict.fromkeys(found))


def _texts(headers: Headers) -> list[tuple[str, str]]:
    return [(name.decode().lower(), value.decode(errors="replace")) for name, value in headers]


def _readings(text: str) -> Iterator[str]:
    """The text with each usual way to escape or split a value undone."""
    # A model sends its answer a few characters at a time, in the same field of each event.
    fields = defaultdict(list)
    for name, value, data in _PIECE.findall(text):
        fields[name].append(value or data)
    for each in (text, "\n".join(map("".join, fields.values()))):
        plain = _ESCAPE.sub(lambda match: json.loads(f'"{match[0]}"'), each)
        yield from (each, plain, unquote(plain), unquote_plus(plain))
