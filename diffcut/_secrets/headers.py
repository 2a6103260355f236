"""The credentials in the head of a request or a response: its URL, headers and cookies."""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

from diffcut._secrets.finding import Name, find, fits, is_distinct, is_mixed, is_random, kind_of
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
_NAMES_AN_ID = re.compile(r"(?i:[-_]id|^id)$|Id$")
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
    for written in re.sub(r"^[\w+]*:?//[^/]*", "", address).split("/"):
        segment, *parameters = unquote(written).split(";")
        for name, _, value in (each.partition("=") for each in parameters):
            _learn(secrets, name, value)
        # A known shape in it has been learnt, and keeps its prefix.
        if _is_key_in_a_path(segment, before) and not any(find(segment)):
            secrets.add(segment)
        before = segment


def learn_headers(secrets: Secrets, headers: Iterable[tuple[str, str]], *, sent: bool) -> None:
    for name, value in ((name.lower(), value) for name, value in headers):
        if name == "location":
            learn_url(secrets, value)
        elif name in ("cookie", "set-cookie"):
            for cookie in value.split(";")[: None if sent else 1]:
                key, _, content = cookie.strip().partition("=")
                _learn(secrets, key, unquote((content or key).strip('"')), is_cookie=True)
        # A server's other headers hold ids, which its bodies often repeat.
        elif not HARMLESS_HEADERS.fullmatch(name) and (sent or _is_secret(name)):
            _learn_header(secrets, name, value)


def _is_key_in_a_path(segment: str, before: str) -> bool:
    is_named = kind_of(before.removesuffix("s")) >= Name.KEY or _NAMES_A_KEY.search(segment)
    if is_named and is_mixed(segment) and fits(Name.TOKEN, segment):
        return True
    return len(segment) >= 16 and is_random(segment) and not _ID.fullmatch(segment)


def _learn_header(secrets: Secrets, name: str, value: str) -> None:
    scheme, _, token = value.strip().rpartition(" ")
    if "=" in token.rstrip("=") and scheme and scheme.lower() != "bearer":  # As AWS signs.
        for content in _PARAMETER.findall(value) if _is_secret(name) else ():
            for part in (content.strip('"'), content.strip('"').partition("/")[0]):
                _learn(secrets, "", part)
        return
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            _learn(secrets, name, password or user)
            _learn(secrets, "", user)
    _learn(secrets, name, token)


def _is_secret(name: str) -> bool:
    return kind_of(name) >= Name.KEY or bool(_SECRET_PART.search(name))


def _learn(secrets: Secrets, name: str, value: str, *, is_cookie: bool = False) -> None:
    kind = kind_of(name)
    if kind is Name.HARMLESS or _HARMLESS_NAMES.fullmatch(name[:100]):
        secrets.learn(value)  # It may have a known shape.
        return
    if kind >= Name.KEY:
        is_secret = is_distinct(value) or (kind >= Name.SECRET and len(value) >= 8)
    elif is_cookie or _is_secret(name):
        is_secret = fits(Name.TOKEN, value) or (is_mixed(value) and len(value) >= 8)
    else:
        is_secret = is_random(re.sub("[/+=]", "", value)) and not _NAMES_AN_ID.search(name)
    if is_secret:
        secrets.add(value)
