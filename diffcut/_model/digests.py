"""What a result holds in place of the bytes that a client has downloaded."""

import hashlib
from bisect import bisect_left
from functools import lru_cache

from diffcut._common.values import Json
from diffcut._common.words import count

MARK = "$sha256"


def digest_of(data: bytes | str, file: bytes) -> dict[str, Json]:
    """`matches` is the number of bytes before the first that differs from the file's."""
    own = data.encode() if isinstance(data, str) else data
    ends, start = range(1, min(len(own), len(file)) + 1), memoryview(own)
    return {
        MARK: hashlib.sha256(own).hexdigest(),
        "size": len(own),
        "matches": bisect_left(ends, True, key=lambda end: not file.startswith(start[:end])),
        "file_size": len(file),
        **({"text": True} if isinstance(data, str) else {}),
    }


def is_digest(value: Json) -> bool:
    """The value may come from anyone's file."""
    numbers = ("size", "matches", "file_size")
    is_marked = isinstance(value, dict) and isinstance(value.get(MARK), str)
    return is_marked and all(isinstance(value.get(key), int) for key in numbers)


def digest_in(value: Json) -> Json:
    """Of an observed field. Among the delivered items, a digest stands for all of them."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value if is_digest(value) else None


def is_the_file(value: Json) -> bool:
    it = digest_in(value)
    return bool(it and it["size"] == it["matches"] == it["file_size"])


def is_of(value: Json, data: bytes) -> bool:
    it = digest_in(value)
    return bool(it and it["size"] == len(data) and it[MARK] == _sha256(data))


@lru_cache(maxsize=1)
def _sha256(data: bytes) -> str:
    """Many runs are held against one long file."""
    return hashlib.sha256(data).hexdigest()


def strays(value: Json) -> bool:
    """Whether it is neither the file nor its start."""
    it = digest_in(value)
    return bool(it and it["matches"] < it["size"])


def in_words(digest: Json) -> str:
    size, as_text = digest["size"], " as text" * bool(digest.get("text"))
    if strays(digest):
        unlike = f"unlike the file after byte {digest['matches']:,}"
        return f"{count(size, 'byte')}{as_text} ({unlike}, SHA-256 {digest[MARK][:8]}…)"
    if is_the_file(digest):
        return f"the whole file{as_text}"
    return f"the first {size:,} of {count(digest['file_size'], 'byte')}{as_text}"
