"""Which edits a run tries on a probe's streams."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from diffcut._common.values import Json
from diffcut._edits.answers import answers
from diffcut._edits.diff_words import DiffWords, words_in
from diffcut._edits.edit import Edit
from diffcut._edits.mechanical import malformed, mechanical
from diffcut._edits.variants import format_of, variants
from diffcut._probe.probe import Probe
from diffcut._streams.settings import StreamSettings
from diffcut._streams.stock import BODIES, FORMATS, PREFIX, RICH, stock_body, stock_stream
from diffcut._streams.stream import Stream

_STREAMS_FOR_A_VARIANT = 3


def edits_of(
    probe: Probe, requests: Mapping[str, Sequence[Json]], words: DiffWords | None
) -> Iterator[Edit]:
    """The plainest first, for the streams in `requests`, which has each control's log.

    Without `words` there is no mechanical edit.
    """
    streams = [stream for stream in probe.streams if stream.name in requests]
    times, covered = Counter[str](), set[Hashable]()
    with_events = [stream for stream in streams if stream.events]
    for stream in with_events:
        for edit in variants(stream, wire=probe.wire):
            if times[edit.name] < (1 if stream.is_added else _STREAMS_FOR_A_VARIANT):
                times[edit.name] += 1
                yield edit
    for stream in streams[: int(probe.wire)]:
        yield from answers(stream, probe, requests[stream.name])
    for stream in with_events[: int(probe.wire)] if words is not None else ():
        yield from malformed(stream)
    for stream in with_events if words is not None else ():
        yield from mechanical(
            stream, words or DiffWords(), covered, only_named=probe.edits == "named"
        )


def edit_named(name: str, probe: Probe, stream: str, requests: Sequence[Json]) -> Edit | None:
    def with_narrower(edits: Iterable[Edit]) -> Iterator[Edit]:
        for edit in edits:
            yield from (edit, *with_narrower((*edit.narrower(), *edit.instead())))

    every = with_narrower(edits_of(replace(probe, edits=True), {stream: requests}, words_in(name)))
    return next((edit for edit in every if edit.name == name), None)


def with_rich_streams(probe: Probe) -> Probe:
    """With the rich stock stream of each provider's format that its streams have."""
    own = {format_of(stream): stream for stream in reversed(probe.streams) if not stream.fails}
    names = {stream.name for stream in probe.streams}
    own |= {it.name: it for it in probe.streams if it.body == stock_body(BODIES["body"])}
    rich = (_rich(name, it) for name, it in own.items() if name and name + RICH not in names)
    return (
        probe
        if probe.conversation
        else replace(probe, streams=(*probe.streams, *filter(None, rich)))
    )


def _rich(name: str, like: Stream) -> Stream | None:
    if name not in BODIES and (name not in FORMATS or FORMATS[name].framing != like.framing):
        return None
    stream = stock_stream(PREFIX + name + RICH, StreamSettings(transport=like.transport))
    return replace(stream, extras=like.extras, content_type=like.content_type, is_added=True)
