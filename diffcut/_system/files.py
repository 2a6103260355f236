"""Digests, atomic writes, and where diffcut's own files are."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def digest(*parts: object) -> str:
    """A digest of values whose `repr` is stable."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Replace a file only once all of its new contents are on disk."""
    if path.exists() and not path.is_file():  # A pipe or /dev/stdout cannot be replaced.
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    path = path.resolve()
    partial = path.with_name(f".diffcut-{secrets.token_hex(6)}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def home() -> Path:
    """A container's user may have none. Then it is a folder that does not exist."""
    return path if (path := expanded("~")).is_absolute() else Path("/nonexistent")


def expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises where there is no home)


def shown_path(path: str | Path) -> str:
    """A path fit for a public report: from the working folder or from home, where it is below."""
    whole = Path(os.path.abspath(expanded(path)))  # noqa: PTH100 (links stay as typed)
    if whole.is_relative_to(Path.cwd()):
        return "." if whole == Path.cwd() else f"./{whole.relative_to(Path.cwd())}"
    if not Path(path).is_absolute():
        return str(path)
    return f"~/{whole.relative_to(home())}" if whole.is_relative_to(home()) else str(whole)


def _find(name: str) -> Path:
    packed = _PACKAGE / f"_{name}"
    return packed if packed.is_dir() else _PACKAGE.parent / name


ENVS = _find("envs")
PROBES = _find("probes")
