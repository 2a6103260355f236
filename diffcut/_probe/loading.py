"""Loading a probe and its streams. The file is read, never run."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.words import did_you_mean
from diffcut._model.transport_traits import HTTP, TRANSPORT_TRAITS, TransportTraits
from diffcut._probe.bounds import Bounds, check_link
from diffcut._probe.conversation import load_conversation
from diffcut._probe.header import CALL_NAME, LANGUAGES, SUFFIXES, Header, read_header
from diffcut._probe.imports import read_imports
from diffcut._probe.masked_streams import with_masked_streams
from diffcut._probe.probe import Probe, Reply
from diffcut._probe.replies import read_reply
from diffcut._streams.framings import framing_of
from diffcut._streams.loading import ProbeStreams, Source, find_sources, written_stream
from diffcut._streams.payloads import well_formed
from diffcut._streams.settings import StreamSettings
from diffcut._streams.stock import is_stock, stock_stream
from diffcut._streams.stream import Stream
from diffcut._system import files
from diffcut._system.text_files import about, clean_text, read_bytes

_AS_WRITTEN = (
    "package",
    "description",
    "terminal",
    "failure",
    "endings",
    "timeout",
    "wire",
    "final_event",
    "later",
    "edits",
)


@dataclass(frozen=True)
class Listing:
    name: str
    ecosystem: str
    package: str
    description: str
    path: Path

    @property
    def argument(self) -> str:
        """How a command line names it."""
        if is_builtin(self.path):
            return self.name
        return f"{self.path}{self.name.removeprefix(well_formed(self.path.stem))}"


def load_probe(
    probe: str | Path,
    streams: Sequence[str | Path] = (),
    fails: Sequence[str] = (),
    conversation: str | Path | None = None,
) -> Probe:
    """A file or a built-in. `streams` or `conversation` replaces its own, and `fails` adds."""
    path, call = find_probe(probe)
    text, header = read_probe(path, call)
    keys, bounds = header.keys, Bounds.of(path)
    is_shared = not is_builtin(path) and bounds.is_tracked
    if is_shared:
        _check_header(path, header, bounds, with_streams=not (streams or conversation))
    wire = _stream_settings(header)
    gathered = ProbeStreams(keys.get("exclude", ()), (*keys.get("fails", ()), *fails))
    sources, recording = _sources(path, keys, streams, conversation)
    for file in (*sources, recording):
        if isinstance(file, Path):
            check_link(file)
    with about(path):
        if wire.transport.has_messages:
            _refuse_what_needs_http(keys, has_conversation=recording is not None)
        replies = _replies(keys, wire.transport)
        with about("'imports'"):
            imports = read_imports(path, keys.get("imports", ()), bounds if is_shared else None)
        if not (streams or conversation) and "events" in keys:
            with about("'events'"):
                gathered.add(written_stream(well_formed(path.stem), keys["events"], wire))
    # What the header says of its own streams' format may not hold for one that replaces them.
    plain = StreamSettings(body=wire.body, transport=wire.transport)
    for_stock = plain if streams or conversation else wire
    for source in sources:
        if isinstance(source, Path):
            gathered.add_file(source, wire)
        else:
            with about(path) if for_stock is wire else nullcontext():
                gathered.add(stock_stream(source, for_stock), source)
    with about(recording):
        exchanges = tuple(load_conversation(recording, wire)) if recording else ()
    turns = [each.stream for each in exchanges if each.stream]
    for turn in turns:
        gathered.add(turn, is_last=turn is turns[-1])
    if exchanges and not keys.get("wire", True):
        raise UsageError(
            f"{path}: The probe has wire = false, so it makes no request to answer.",
            "Replay the recording's streams one by one, with --stream.",
        )
    if not gathered.streams and not gathered.excluded:
        raise UsageError(
            f"{path}: The probe has no stream.",
            "Pass --stream FILE or stock:NAME, or add 'streams' or 'events' to its header.",
        )
    if unused := [pattern for pattern in fails if pattern not in gathered.matched]:
        names = [stream.name for stream in gathered.streams]
        raise UsageError(f"--fails {unused[0]} names no stream.", did_you_mean(unused[0], names))
    loaded = Probe(
        name=_name(path, call),
        path=path.absolute(),
        text=text,
        ecosystem=SUFFIXES[path.suffix.lower()],
        streams=tuple(gathered.streams),
        excluded=tuple(gathered.excluded),
        dependencies=header.dependencies,
        requires=header.requires,
        replies=replies,
        conversation=exchanges,
        function=function_of(call),
        transport=wire.transport,
        imports=imports,
        **usual_keys(wire.transport, gathered.streams)
        | {k: keys[k] for k in _AS_WRITTEN if k in keys},
    )
    return with_masked_streams(loaded)


def usual_keys(transport: TransportTraits, streams: Sequence[Stream]) -> dict[str, Any]:
    """The defaults that depend on what is sent."""
    later = "resume" if any(each.is_body for each in streams) else "same"
    return {"later": later, "final_event": not transport.has_status}


def check_within(probe: str | Path, bounds: Bounds) -> None:
    """Refuse a probe that names anything beyond the bounds."""
    path, call = find_probe(probe)
    header = read_probe(path, call)[1]
    _check_header(path, header, bounds, with_streams=True)
    with about(path), about("'imports'"):
        read_imports(path, header.keys.get("imports", ()), bounds)


def _check_header(path: Path, header: Header, bounds: Bounds, *, with_streams: bool) -> None:
    keys = header.keys
    with about(path):
        bounds.check(path, path.name)
        bounds.check_requirements(header.dependencies)
        if with_streams:
            named = (*keys.get("streams", ()), keys.get("conversation"))
            bounds.check_patterns(filter(None, named), path.parent)


def input_files(
    probe: str | Path, streams: Sequence[str | Path], conversation: str | None
) -> list[Path]:
    """The files that `load_probe` reads."""
    path, call = find_probe(probe)
    sources, recording = _sources(path, read_probe(path, call)[1].keys, streams, conversation)
    return [each for each in (path, *sources, recording) if isinstance(each, Path)]


def _sources(
    path: Path,
    keys: Mapping[str, Any],
    streams: Sequence[str | Path],
    conversation: str | Path | None,
) -> tuple[list[Source], Path | None]:
    """The streams, and the conversation's file."""
    if streams and conversation:
        raise UsageError("--stream and --conversation each say what to replay.", "Give one.")
    if streams:
        return find_sources(streams, Path()), None
    if conversation:
        return _conversation_in(Path(), conversation)
    with about(path):
        if "conversation" not in keys:
            return find_sources(keys.get("streams", ()), path.parent), None
        if keys.keys() & {"streams", "events"}:
            raise UsageError("It has a 'conversation' and other streams too.", "Keep one.")
    return _conversation_in(path.parent, keys["conversation"])


def _conversation_in(folder: Path, name: str | Path) -> tuple[list[Source], Path | None]:
    """A stock stream is a single answer with no request to match, so it is served as a stream."""
    return ([str(name)], None) if is_stock(name) else ([], folder / name)


def builtin_probes() -> list[Listing]:
    return [
        listing(_name(path, call))
        for path in _builtins().values()
        for call in (None, *read_probe(path)[1].keys.get("calls", ()))
    ]


def listing(probe: str | Path) -> Listing:
    """What a probe's header says of it, without its streams."""
    path, call = find_probe(probe)
    keys = read_probe(path, call)[1].keys
    description = keys.get("description", "")
    return Listing(
        _name(path, call), SUFFIXES[path.suffix.lower()], keys["package"], description, path
    )


def _name(path: Path, call: str | None) -> str:
    return well_formed(f"{path.stem}:{call}" if call else path.stem)


def find_probe(probe: str | Path) -> tuple[Path, str | None]:
    """Its file, and the call in that file which `FILE:CALL` names."""
    if named := re.fullmatch(rf"(.+):({CALL_NAME})", str(probe)):
        return _find_file(named[1]), named[2]
    return _find_file(probe), None


def is_builtin(path: Path) -> bool:
    return path.parent == files.PROBES


def function_of(call: str | None) -> str:
    return f"replay_{call}".replace("-", "_") if call else "replay"


def _find_file(probe: str | Path) -> Path:
    path, builtins = Path(probe), _builtins()
    if str(probe) in builtins:
        return builtins[str(probe)]
    if path.suffix.lower() in SUFFIXES:
        return path
    if os.path.isfile(path):  # noqa: PTH113 (pathlib raises for a name that is too long)
        kinds = " or ".join(f"{suffix} for {name}" for suffix, name in SUFFIXES.items())
        raise UsageError(f"{path} is not a probe.", f"A probe's name ends in {kinds}.")
    raise UsageError(
        f"There is no probe file or built-in probe named {str(probe)!r}.",
        did_you_mean(str(probe), builtins),
    )


def read_probe(path: Path, call: str | None = None) -> tuple[str, Header]:
    with about(path):
        text = clean_text(read_bytes(path, limits.PROBE_BYTES))
        return text, read_header(text, LANGUAGES[path.suffix.lower()]).of_call(call)


def _stream_settings(header: Header) -> StreamSettings:
    keys = {f.name: header.keys[f.name] for f in fields(StreamSettings) if f.name in header.keys}
    keys["transport"] = transport = TRANSPORT_TRAITS[keys.get("transport", HTTP.name)]
    # A call may have it from a file whose other calls use HTTP.
    is_foreign = transport.has_status and framing_of(keys.get("content_type", "")) != "grpc"
    if transport.has_messages or is_foreign:
        keys.pop("content_type", None)
    return StreamSettings(**keys)


def _refuse_what_needs_http(keys: Mapping[str, Any], *, has_conversation: bool) -> None:
    where = f"has no meaning with transport = {keys['transport']!r}."
    if has_conversation:
        raise UsageError(
            f"A conversation {where}",
            "Give the recording as a stream, and answer the client's messages under `replies`.",
        )
    if keys.get("later") == "resume":
        raise UsageError(f"later = 'resume' {where}", "Set it to 'same' or 'whole'.")
    if not keys.get("wire", True):
        raise UsageError(f"wire = false {where}", "Remove one of the two.")


def _builtins() -> dict[str, Path]:
    paths = (path for path in files.PROBES.iterdir() if path.suffix in SUFFIXES)
    return dict(sorted((path.stem, path) for path in paths if path.stem != "__init__"))


def _replies(keys: Mapping[str, Any], transport: TransportTraits) -> tuple[Reply, ...]:
    replies = []
    for number, table in enumerate(keys.get("replies", ()), 1):
        with about(f"reply {number}"):
            replies.append(read_reply(table, transport))
    return tuple(replies)
