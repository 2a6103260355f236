"""Reading a user's file: within a size, in any usual encoding, with errors that name it."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import detect_encoding
from pathlib import Path

from diffcut._common import limits
from diffcut._common.errors import UsageError


class NotTextError(UsageError):
    pass


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Say which file, or which part of one, a refusal is about."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{subject}: {error.message}", error.hint) from None


def too_large(what: str, limit: int) -> UsageError:
    return UsageError(
        f"{what} is larger than the limit of {limit // limits.MIB} MiB.", "Use a shorter one."
    )


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UsageError(f"It cannot be read: {reason}.", "Check the path.") from None
    if len(data) > limit:
        raise too_large("The file", limit)
    return data


def decode(data: bytes) -> str:
    """The text without its BOM."""
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        raise NotTextError(
            f"It is not UTF-8 or UTF-16 text (byte {error.start}).", "Save it as UTF-8."
        ) from None


def as_utf8(data: bytes) -> bytes:
    """UTF-16, which PowerShell's `>` writes, is converted. Any other `data` is returned itself."""
    return decode(data).encode() if detect_encoding(data).startswith("utf-16") else data


def clean_text(data: bytes) -> str:
    """The text as a Unix editor saves it: no BOM, LF line ends, a final newline."""
    text = decode(data).replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n"
