"""The credentials in the head of a request or a response: its URL, headers and cookies."""

import base64
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

from diffcut._secrets.finding import Name, is_distinct, is_mixed, is_opaque, is_random, kind_of
from diffcut._secrets.known import Secrets

HARMLESS_HEADERS = re.compile(
    r"accept(-encoding)?|allow|cache-control|content-(type|length|encoding)|transfer-encoding"
    r"|date|location|retry-after(-ms)?|x-should-retry|user-agent|last-event-id"
    r"|mcp-(session-id|protocol-version|method|name)|anthropic-(version|beta)|openai-beta"
    r"|(x-|x-amzn-)?request-?id|x-amzn-(errortype|bedrock-content-type)"
    r"|x-vercel-ai-(data|ui-message)-stream"
)
_HARMLESS_NAMES = re.compile(
    r":.*|host|origin|referer|(x-stainless|sec|if|content|access-control)-.*|after|before|cursor"
    r"|.*(model|version|deployment|organization|project|ratelimit.*|trace.*|sha256)"
    r"|.*(date|agent|client|title)",
    re.IGNORECASE,
)
_SECRET_PART = re.compile(
    r"auth(?!or\b)|secret|passw|(?<![a-z])sig|credential|session|jwt|[cx]srf|^code$", re.IGNORECASE
)
_PARAMETER = re.compile(r'=("[^"]*"|[^\s;,]+)')
# Such as thread_abc123 and a UUID, which name a thing and open nothing.
_ID = re.compile(r"[A-Za-z]{2,12}[_-][A-Za-z0-9]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMES_A_KEY = re.compile(r"key|token|secret|hook|^[sp]k[-_]", re.IGNORECASE)


def learn_url(secrets: Secrets, url: str) -> None:
    secrets.learn(url)
    address, _, query = url.partition("#")[0].partition("?")
    for pair in query.split("&"):
        name, has_value, value = pair.partition("=")
        for form in (unquote, unquote_plus):
            _learn(secrets, name if has_value else "", form(value or name))
    before = ""
    for segment in map(unquote, re.sub(r"^[\w+]*:?//[^/]*", "", address).split("/")):
        segment, *parameters = segment.split(";")
        for name, _, value in (each.partition("=") for each in parameters):
            _learn(secrets, name, value)
        is_named = kind_of(before[-48:].removesuffix("s")) or _NAMES_A_KEY.search(segment)
        is_key = len(segment) >= 16 and is_random(segment) and not _ID.fullmatch(segment)
        is_key = is_key or bool(is_named and is_opaque(segment) and re.search(r"\d", segment))
        if is_key and not secrets.holds(segment):  # A known shape in it keeps its prefix.
            secrets.add(segment)
        before = segment


def learn_headers(secrets: Secrets, headers: Iterable[tuple[str, str]], *, sent: bool) -> None:
    for name, value in ((name.lower(), value) for name, value in headers):
        if name == "location":
            learn_url(secrets, value)
        elif name in ("cookie", "set-cookie"):
            for cookie in value.split(";")[: None if sent else 1]:
                key, _, content = cookie.strip().partition("=")
                _learn(secrets, key, unquote((content or key).strip('"')), is_opaque)
        # A server's other headers hold ids, which its bodies often repeat.
        elif not HARMLESS_HEADERS.fullmatch(name) and (sent or _is_secret(name)):
            _learn_header(secrets, name, value)


def _learn_header(secrets: Secrets, name: str, value: str) -> None:
    scheme, _, token = value.strip().rpartition(" ")
    if "=" in token.rstrip("=") and scheme and scheme.lower() != "bearer":  # As AWS signs.
        for content in _PARAMETER.findall(value) if _is_secret(name) else ():
            for part in (content.strip('"'), content.strip('"').partition("/")[0]):
                _learn(secrets, "", part, is_opaque)
        return
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            _learn(secrets, name, password or user)
            _learn(secrets, "", user)
    _learn(secrets, name, token, is_opaque)


def _is_secret(name: str) -> bool:
    return bool(kind_of(name[-48:]) or _SECRET_PART.search(name))


def _learn(
    secrets: Secrets, name: str, value: str, is_key: Callable[[str], bool] = is_random
) -> None:
    """`is_key` decides where the name says nothing."""
    if _HARMLESS_NAMES.fullmatch(name[:100]) or ".eyJ" in value:
        secrets.learn(value)
        return
    if kind := kind_of(name[-48:]):
        is_secret = is_distinct(value) or (kind >= Name.SECRET and len(value) >= 8)
    elif _is_secret(name):
        is_secret = is_opaque(value) or (is_mixed(value) and len(value) >= 8)
    else:
        is_secret = is_key(value) and not re.search(r"(?i:token|key|[-_]id|^id)$|Id$", name)
    if is_secret:
        secrets.add(value)
