"""Which part of a plain body a request gets (RFC 9110, sections 13 and 14)."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

CONDITIONS = ("range", "if-range", "if-match")
"""The headers that decide it."""
_RANGE = re.compile(r"bytes=(?=-?\d)(\d{0,18})-(\d{0,18})", re.ASCII)


class Part(NamedTuple):
    start: int
    stop: int
    headers: Mapping[str, str] = {}
    status: int | None = None
    """None for all of the body."""


@lru_cache(maxsize=4)
def etag(body: bytes) -> str:
    """As on S3, whose clients may check it."""
    return f'"{hashlib.md5(body, usedforsecurity=False).hexdigest()}"'


@lru_cache(maxsize=1)
def older_version(body: bytes) -> bytes:
    """It differs at both ends, so that a mix of the two versions is neither of them."""
    older = bytearray(body)
    for at in {0, len(body) - 1}:
        older[at] ^= 1
    return bytes(older)


def part_for(asked: Mapping[str, str], body: bytes, *, honours_range: bool) -> Part:
    """A request for several ranges gets the whole body, as the standard allows."""
    size, tag = len(body), etag(body)
    headers, wanted = {"etag": tag}, asked.get("if-match", "*")
    if wanted != "*" and tag.strip('"') not in wanted:
        return Part(0, 0, headers, HTTPStatus.PRECONDITION_FAILED.value)
    found = _RANGE.fullmatch(asked.get("range", ""))
    if not (found and honours_range and asked.get("if-range", tag) == tag):
        return Part(0, size, headers)
    first, last = found.groups()
    start = int(first) if first else max(size - int(last), 0)
    stop = min(int(last) + 1, size) if first and last else size
    if start >= stop:
        headers["content-range"] = f"bytes */{size}"
        return Part(0, 0, headers, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE.value)
    headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
    return Part(start, stop, headers, HTTPStatus.PARTIAL_CONTENT.value)
