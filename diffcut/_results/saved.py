"""Result files on disk."""

import errno
import lzma
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._judge.results import Saved
from diffcut._results.credentials import without_secrets
from diffcut._results.resultfile import decode, encode
from diffcut._results.shards import merge
from diffcut._system.files import write_atomically

_XZ = b"\xfd7zXZ\x00"
# A row mostly repeats the one before. The quickest search finds that, if it looks back far enough.
_PACKING = {"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 8 * limits.MIB, "nice_len": 273}


def check_writable(path: Path) -> None:
    """Refuse now what `save` would refuse after the run. Changes nothing on disk."""
    try:
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.exists() and not path.is_file():  # Opening a pipe would wait for its reader.
            if not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        else:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except (OSError, RuntimeError) as error:
        raise _unwritable(path, error) from None


def save(result: Saved, path: Path) -> None:
    """Write the whole file, or leave what was there."""
    try:
        pieces = encode(result, is_short=True)
        write_atomically(path, _packed(pieces) if path.suffix == ".xz" else pieces)
    except (OSError, RuntimeError) as error:
        raise _unwritable(path, error) from None


def read(path: Path) -> Saved:
    """One file, even a shard or an interrupted run. An earlier release left credentials in."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.",
            "Give the path of a file that `--output` wrote.",
        ) from None
    data = _unpacked(data, path) if data.startswith(_XZ) else data
    return without_secrets(decode(data, str(path)))


def load(paths: Sequence[Path]) -> list[Saved]:
    """The results in the files, with shards merged."""
    return merge([(str(path), read(path)) for path in paths])


def _packed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    packer = lzma.LZMACompressor(filters=[_PACKING])
    yield from map(packer.compress, pieces)
    yield packer.flush()


def _unpacked(data: bytes, path: Path) -> bytes:
    unpacker = lzma.LZMADecompressor(memlimit=limits.UNPACKED_BYTES)
    try:
        unpacked = unpacker.decompress(data, limits.UNPACKED_BYTES + 1)
    except lzma.LZMAError:
        unpacked = b""
    if len(unpacked) > limits.UNPACKED_BYTES:
        raise UsageError(
            f"{path} unpacks to more than {limits.UNPACKED_BYTES // limits.MIB} MiB.",
            "If you trust it, unpack it yourself with xz -d, and give that file.",
        )
    if not unpacker.eof or unpacker.unused_data:
        raise UsageError(f"{path} is a damaged xz file.", "Copy it again, or measure again.")
    return unpacked


def _unwritable(path: Path, error: OSError | RuntimeError) -> UsageError:
    # Before Python 3.13, a loop of symbolic links is a RuntimeError.
    cause = error.strerror if isinstance(error, OSError) else error
    return UsageError(
        f"Cannot write {path}: {cause}.",
        "Give --output a file in a folder that exists, that you may write to and that has room.",
    )
