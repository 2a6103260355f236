"""Digests, and writes that either happen whole or not at all."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path


def digest(*parts: object) -> str:
    """A digest of values whose `repr` is stable."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace a file only once all of its new contents are on disk."""
    if path.exists() and not path.is_file():  # A pipe or /dev/stdout cannot be replaced.
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    path = path.resolve()
    partial = path.with_name(f".diffcut-{secrets.token_hex(6)}")
    try:
        with partial.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
