"""Loading a probe and its streams. The file is read, never run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from diffcut._builds.ecosystems import SUFFIXES
from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._model.words import did_you_mean
from diffcut._probe.header import LANGUAGES, Header, read_header
from diffcut._probe.probe import Probe, Reply
from diffcut._probe.replies import read_reply
from diffcut._streams.loading import Gathered, find_files, written_stream
from diffcut._streams.payloads import well_formed
from diffcut._streams.settings import StreamSettings
from diffcut._system import files
from diffcut._system.text_files import about, clean_text, read_bytes

_AS_WRITTEN = (
    "package",
    "terminal",
    "failure",
    "endings",
    "timeout",
    "wire",
    "final_event",
    "later",
)


@dataclass(frozen=True)
class Listing:
    name: str
    ecosystem: str
    package: str
    description: str
    path: Path


def load_probe(
    probe: str | Path, streams: Sequence[str | Path] = (), fails: Sequence[str] = ()
) -> Probe:
    """A probe file or a built-in by name. `streams` replaces its own, and `fails` adds to them."""
    path = find_probe(probe)
    name = well_formed(path.stem)
    text, header = read_probe(path)
    keys = header.keys
    wire = stream_settings(header)
    gathered = Gathered(keys.get("exclude", ()), (*keys.get("fails", ()), *fails))
    with about(path):
        replies = _replies(keys)
        own_files = [] if streams else find_files(keys.get("streams", ()), path.parent)
        if not streams and "events" in keys:
            with about("'events'"):
                gathered.add(written_stream(name, keys["events"], wire))
    for file in own_files or find_files(streams, Path()):
        gathered.add_file(file, wire)
    if not gathered.streams and not gathered.excluded:
        raise UsageError(
            f"{path}: The probe has no stream.",
            "Pass --stream FILE, or add 'streams' or 'events' to its header.",
        )
    if unused := [pattern for pattern in fails if pattern not in gathered.matched]:
        names = [stream.name for stream in gathered.streams]
        raise UsageError(f"--fails {unused[0]} names no stream.", did_you_mean(unused[0], names))
    return Probe(
        name=name,
        path=path.absolute(),
        text=text,
        ecosystem=SUFFIXES[path.suffix],
        streams=tuple(gathered.streams),
        excluded=tuple(gathered.excluded),
        dependencies=header.dependencies,
        requires=header.requires,
        replies=replies,
        **{key: keys[key] for key in _AS_WRITTEN if key in keys},
    )


def input_files(probe: str | Path, streams: Sequence[str | Path]) -> list[Path]:
    """The files that `load_probe` reads."""
    path = find_probe(probe)
    own = () if streams else read_probe(path)[1].keys.get("streams", ())
    with about(path):
        files = find_files(own, path.parent)
    return [path, *files, *find_files(streams, Path())]


def builtin_probes() -> list[Listing]:
    listings = []
    for name, path in _builtins().items():
        keys = read_probe(path)[1].keys
        description = keys.get("description", "")
        listings.append(Listing(name, SUFFIXES[path.suffix], keys["package"], description, path))
    return listings


def find_probe(probe: str | Path) -> Path:
    path, builtins = Path(probe), _builtins()
    if str(probe) in builtins:
        return builtins[str(probe)]
    if path.suffix in SUFFIXES:
        return path
    if os.path.isfile(path):  # noqa: PTH113 (pathlib raises for a name that is too long)
        kinds = " or ".join(f"{suffix} for {name}" for suffix, name in SUFFIXES.items())
        raise UsageError(f"{path} is not a probe.", f"A probe's name ends in {kinds}.")
    raise UsageError(
        f"There is no probe file or built-in probe named {str(probe)!r}.",
        did_you_mean(str(probe), builtins),
    )


def read_probe(path: Path) -> tuple[str, Header]:
    with about(path):
        text = clean_text(read_bytes(path, limits.PROBE_BYTES))
        return text, read_header(text, LANGUAGES[path.suffix])


def stream_settings(header: Header) -> StreamSettings:
    return StreamSettings(
        **{f.name: header.keys[f.name] for f in fields(StreamSettings) if f.name in header.keys}
    )


def _builtins() -> dict[str, Path]:
    paths = (path for path in files.PROBES.iterdir() if path.suffix in SUFFIXES)
    return dict(sorted((path.stem, path) for path in paths if path.stem != "__init__"))


def _replies(keys: Mapping[str, Any]) -> tuple[Reply, ...]:
    replies = []
    for number, table in enumerate(keys.get("replies", ()), 1):
        with about(f"reply {number}"):
            replies.append(read_reply(table))
    return tuple(replies)
