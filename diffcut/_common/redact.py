"""Keeping logins out of messages, logs and reports."""

import re
from collections.abc import Iterable

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?#\"']*)\?[^\s#\"')]+")
_SHORTEST_SECRET = 4


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without the login or the query of any URL in it, and without the given secrets."""
    text = _QUERY.sub(r"\1", _LOGIN.sub("", text))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "****")
    return text
