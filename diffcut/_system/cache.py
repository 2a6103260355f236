"""The cache: folders named by their contents, safe to share between runs."""

import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock

from diffcut._common import limits
from diffcut._common.errors import MeasureError, UsageError
from diffcut._system.files import digest, expanded, file_digest

_KEY_LENGTH = 24
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_MOVE_IT = "Set DIFFCUT_CACHE_DIR to a folder that you can write to."
# The folder may be one that the user also keeps other things in, so all of ours go one level down.
_LAYOUT = "diffcut-v2"
_RESULTS = "results"
_DAY = 86_400


@dataclass(frozen=True)
class DiskUsage:
    kind: str
    entries: int
    size: int


class _Entry(NamedTuple):
    used: float
    size: int
    is_unfinished: bool
    path: Path

    @classmethod
    def at(cls, path: Path) -> "_Entry":
        marker, facts = path.with_suffix(".done"), path.lstat()
        if not marker.exists():
            return cls(facts.st_mtime, 0 if path.is_dir() else facts.st_size, path.is_dir(), path)
        used = marker.stat().st_mtime
        if not (size := marker.read_bytes()).isdigit():
            marker.write_bytes(size := b"%d" % _size(path))
            os.utime(marker, (used, used))
        return cls(used, int(size), False, path)


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def default(cls) -> "Cache":
        chosen = os.environ.get("DIFFCUT_CACHE_DIR") or _usual_place()
        return cls(expanded(chosen).resolve())

    def folder(self, kind: str) -> Path:
        """The folder for one kind of thing."""
        path = self.root / _LAYOUT / kind
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot use the cache at {self.root}: {error.strerror}.", _MOVE_IT
            ) from None
        return path

    def entry(
        self,
        kind: str,
        key: str,
        fill: Callable[[Path], object],
        is_sound: Callable[[Path], bool] = lambda _: True,
    ) -> Path:
        """The folder for a key, filled in place if no earlier run finished it.

        It is filled where it will stay, because virtual environments cannot be moved.
        """
        with self.locked(kind, key) as path:
            done = path.with_suffix(".done")
            if not (done.exists() and path.is_dir() and is_sound(path)):
                done.unlink(missing_ok=True)
                remove(path)
                path.mkdir()
                try:
                    fill(path)
                except BaseException:
                    remove(path)
                    raise
            done.touch()
        return path

    def growing(self, name: str) -> Path:
        """The folder for an installer's own cache, which is pruned only as a whole."""
        path = self.entry("installers", name, lambda _: None)
        self.grew(path)
        return path

    def grew(self, entry: Path) -> None:
        """Have its size measured again. A marker holds that, once it is known."""
        entry.with_suffix(".done").write_bytes(b"")

    @contextmanager
    def locked(self, kind: str, key: str) -> Iterator[Path]:
        """The path for a key, which no other run or thread touches meanwhile."""
        path = self.folder(kind) / key[:_KEY_LENGTH]
        with FileLock(self.folder("locks") / f"{kind}-{path.name}"):
            yield path

    def keep(self, file: Path, name: str | None = None) -> Path:
        """A copy of a file under its digest, which later edits of the original cannot reach."""
        name = name or file.name
        with self.scratch() as scratch:
            copy = Path(shutil.copyfile(file, scratch / name))
            sha256 = file_digest(copy)
            folder = self.entry(
                "archives",
                digest(sha256, name),
                lambda path: copy.replace(path / name),
                lambda path: (path / name).is_file() and file_digest(path / name) == sha256,
            )
        return folder / name

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        path = Path(tempfile.mkdtemp(dir=self.folder("scratch")))
        try:
            yield path
        finally:
            remove(path)

    def new_log(self, name: str) -> Path:
        handle, path = tempfile.mkstemp(".log", f"{name}-", self.folder("logs"))
        os.close(handle)
        return Path(path)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep `prune` away for as long as a run lasts, and explain a failure to write.

        The last run to end prunes what it has not used itself.
        """
        began = time.time() - 1  # A file's time comes from a coarser clock.
        try:
            with self._hold(fcntl.LOCK_SH), self._explaining():
                yield
        finally:
            with suppress(UsageError, OSError), self._hold(fcntl.LOCK_EX | fcntl.LOCK_NB):
                self._prune(began - limits.CACHE_DAYS * _DAY, began, keep=(_RESULTS,))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _UNWRITABLE and str(self.root) not in str(error.filename):
                raise
            raise MeasureError(
                f"Cannot write to the cache at {self.root}, or to the temporary folder: "
                f"{error.strerror}.",
                "Free some room, as with diffcut cache prune, or set DIFFCUT_CACHE_DIR.",
            ) from None

    def usage(self) -> list[DiskUsage]:
        base = self.root / _LAYOUT
        kinds = sorted(base.iterdir()) if base.is_dir() else []
        return [
            DiskUsage(
                kind.name, sum(path.suffix != ".done" for path in kind.iterdir()), _size(kind)
            )
            for kind in kinds
            if kind.is_dir() and kind.name not in ("locks", "scratch")
        ]

    def prune(self, unused_days: float) -> int:
        """Remove what no run has used for that long, and return the bytes freed."""
        with self._hold(fcntl.LOCK_EX | fcntl.LOCK_NB):
            before, now = _size(self.root / _LAYOUT), time.time()
            self._prune(now - unused_days * _DAY, now)
            remove(self.folder("scratch"))
            return max(0, before - _size(self.root / _LAYOUT))

    def _prune(self, oldest: float, newest: float, keep: Collection[str] = ()) -> None:
        """Remove all that is older than `oldest`, and while the cache is too large, `newest`."""
        kinds = [
            it for it in (self.root / _LAYOUT).iterdir() if it.is_dir() and it.name not in keep
        ]
        paths = (path for kind in kinds for path in kind.iterdir() if path.suffix != ".done")
        entries = sorted(map(_Entry.at, paths))
        total = sum(entry.size for entry in entries)
        for entry in entries:
            is_abandoned = entry.is_unfinished and entry.used < newest - _DAY
            is_surplus = total > limits.CACHE_BYTES and entry.size and entry.used < newest
            if entry.used < oldest or is_abandoned or is_surplus:
                # The marker goes first, so that no half entry is left that counts as whole.
                entry.path.with_suffix(".done").unlink(missing_ok=True)
                remove(entry.path)
                total -= entry.size

    @contextmanager
    def _hold(self, mode: int) -> Iterator[None]:
        try:
            file = (self.folder("locks").parent / "in-use").open("a")
        except OSError as error:
            raise UsageError(
                f"Cannot use the cache at {self.root}: {error.strerror}.", _MOVE_IT
            ) from None
        with file:
            try:
                fcntl.flock(file, mode)
            except BlockingIOError:
                raise UsageError(
                    "Another diffcut run is using the cache.", "Prune it once that run has ended."
                ) from None
            yield


def _usual_place() -> str:
    with suppress(RuntimeError):
        if (place := platformdirs.user_cache_dir("diffcut")).startswith("/"):
            return place
    # With no home. Anyone can write beside it, so it must be this user's alone.
    (folder := Path(tempfile.gettempdir(), f"diffcut-cache-{os.geteuid()}")).mkdir(
        0o700, True, True
    )
    if folder.lstat().st_uid != os.geteuid():
        raise UsageError(f"There is no home folder, and {folder} is another user's.", _MOVE_IT)
    return str(folder)


def remove(path: Path) -> None:
    with suppress(OSError):  # Each cut's folder ends here, and is mostly empty.
        path.rmdir()
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _size(folder: Path) -> int:
    return sum(
        Path(parent, name).lstat().st_size for parent, _, names in os.walk(folder) for name in names
    )
