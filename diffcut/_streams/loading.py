"""Which streams a probe has: finding the files, naming their streams, leaving some out."""

import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path
from typing import TypeAlias

from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._model.records import Exclusion
from diffcut._streams.recordings.formats import load_recording, stem
from diffcut._streams.settings import Body, Items, StreamSettings, as_text, is_raw, to_stream
from diffcut._streams.stock import FORMATS, PREFIX, is_stock
from diffcut._streams.stream import Stream, ends_in_error
from diffcut._system.text_files import about

Source: TypeAlias = Path | str
"""A file, or the `stock:NAME` of a stock stream."""


def find_sources(patterns: Iterable[str | Path], folder: Path) -> list[Source]:
    """In the order given, each glob's matches by name, and none twice."""
    found: dict[str, Source] = {}
    for pattern in map(str, patterns):
        if is_stock(pattern):
            found.setdefault(pattern, pattern)
            continue
        for path in _matches(pattern, folder):
            found.setdefault(os.path.realpath(path), path)
    return list(found.values())


def _matches(pattern: str, folder: Path) -> list[Path]:
    path = folder / pattern
    # os.path answers False for a name that is too long or holds a NUL, where pathlib raises.
    if os.path.isdir(path):  # noqa: PTH112
        raise UsageError(f"{path} is a folder.", f"Name files in it, such as '{pattern}/*.sse'.")
    if os.path.exists(path):  # noqa: PTH110
        return [path]
    names = [] if "\0" in pattern else glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if files := [folder / name for name in sorted(names) if (folder / name).is_file()]:
        return files
    hint = "A header's paths start at the probe's folder, and --stream's at the current one."
    if pattern in FORMATS:
        hint = f"For the stock stream, write {PREFIX}{pattern}."
    raise UsageError(f"No stream file matches {str(path)!r}.", hint)


def written_stream(name: str, events: Sequence[Json], wire: StreamSettings) -> Stream:
    """The stream that a header's `events` spell out."""
    wire = replace(wire, placeholders=wire.placeholders is not False)  # Nothing here was recorded.
    all_text = all(isinstance(item, str) for item in events)
    if wire.body:
        data = "".join(map(as_text, events)).encode()
        return to_stream(name, Body(data, "body"), wire)
    if not (all_text and any(is_raw(item, wire.framing) for item in events)):
        return to_stream(name, Items(tuple(map(as_text, events))), wire)
    if not all(events):
        raise UsageError("A raw piece is empty, so its step would send nothing.", "Remove it.")
    pieces = [item.encode() for item in events]
    stream = to_stream(name, Body(b"".join(pieces), wire.framing), wire)
    return replace(stream, steps=tuple(accumulate(map(len, pieces))))


@dataclass
class ProbeStreams:
    """A probe's streams and exclusions so far, no two with one name."""

    exclude: Sequence[str]
    fails: Sequence[str] = ()
    """Globs of the streams that are meant to fail."""
    matched: set[str] = field(default_factory=set)
    """Those of them that have named a stream."""
    streams: list[Stream] = field(default_factory=list)
    excluded: list[Exclusion] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def add_file(self, path: Path, wire: StreamSettings) -> None:
        # An excluded file is not opened: it may be invalid on purpose.
        if reason := self._reason(stem(path), path.name):
            self.excluded.append(Exclusion(self._unique(stem(path)), reason))
            return
        with about(path):
            for stream in load_recording(path, wire):
                self.add(stream, stem(path), path.name, str(path))

    def add(self, stream: Stream, *file_names: str, is_last: bool = True) -> None:
        """A turn that is not the last of its conversation did not end the call, error or not."""
        name = self._unique(stream.name)
        if reason := self._reason(stream.name, name):
            self.excluded.append(Exclusion(name, reason))
            return
        names = (stream.name, name, *file_names)
        globs = {each for each in self.fails if any(fnmatchcase(n, each) for n in names)}
        self.matched |= globs
        if globs or (is_last and ends_in_error(stream.events)):
            why = "It is named by `fails`" if globs else "It ends with an error event"
            remark = f"{why}, so the client should fail on it, and its shorter cuts are not judged."
            stream = replace(stream, fails=True, remarks=(*stream.remarks, remark))
        self.streams.append(replace(stream, name=name))

    def _reason(self, *names: str) -> str | None:
        for pattern in self.exclude:
            if any(fnmatchcase(name, pattern) for name in names):
                return f"the probe excludes {pattern}"
        return None

    def _unique(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._names:
            number += 1
            name = f"{wanted}-{number}"
        self._names.add(name)
        return name
