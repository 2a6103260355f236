"""A cut's case, made again from the result alone. No other file is read."""

from dataclasses import replace
from pathlib import Path

from diffcut._cases.case import Case
from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._judge.results import Result
from diffcut._model.endings import Extra
from diffcut._model.records import AS_RECORDED, Row, Sent
from diffcut._probe.header import Header
from diffcut._probe.loading import function_of, usual_keys
from diffcut._probe.probe import Probe
from diffcut._probe.replies import read_reply
from diffcut._streams import framings
from diffcut._streams.placeholders import has_placeholder, is_template
from diffcut._streams.stock import stock_body
from diffcut._streams.stream import Framing, Stream

MEASURE_AGAIN = "Measure again with this version of diffcut, and give the new file."


def restored_probe(result: Result, header: Header) -> Probe:
    info = result.probe
    stem, _, call = info.name.rpartition(":")
    called = call if stem and call in header.keys.get("calls", {}) else None
    keys = header.of_call(called).keys
    streams = tuple(
        _stream(sent, result, keys.get("placeholders"), is_written="events" in keys)
        for sent in result.streams
        if sent.spelling == AS_RECORDED
    )
    return Probe(
        name=info.name,
        path=Path(),
        text=info.text,
        ecosystem=result.package.ecosystem,
        package=result.package.name,
        streams=streams,
        dependencies=header.dependencies,
        requires=header.requires,
        terminal=tuple(info.terminal),
        failure=tuple(info.failure),
        timeout=info.timeout,
        wire=info.wire,
        later=keys.get("later") or usual_keys(info.traits, streams)["later"],
        replies=tuple(read_reply(each, info.traits) for each in keys.get("replies", ())),
        function=function_of(called),
        transport=info.traits,
    )


def restored_case(result: Result, probe: Probe, row: Row) -> Case:
    recorded = {stream.name: stream for stream in probe.streams}.get(row.stream)
    for sent in result.streams:
        is_its = (sent.stream, sent.spelling) == (row.stream, row.spelling)
        is_counted = row.cuts == "events" and not row.traits.counts_items
        if is_its and recorded and sent.steps and (row.k <= len(sent.steps) or not is_counted):
            return Case(probe, _stream(sent, result, recorded.echoes), row.cut)
    raise UsageError(f"The result does not hold what was sent at {row.id}.", MEASURE_AGAIN)


def _stream(
    sent: Sent, result: Result, placeholders: bool | None, *, is_written: bool = False
) -> Stream:
    if placeholders is None:
        is_written = is_written and result.probe.name.partition(":")[0] == sent.stream
        placeholders = is_written or is_template(sent.body)
    if sent.file:
        # Other bytes stand in for those of a large file. No probe can have made it larger.
        body = sent.body or stock_body(min(sent.file.size, limits.STREAM_BYTES))
        own = Stream(sent.stream, sent.content_type, "body", body, (len(body),), ())
        return replace(own, transport=result.probe.traits, edit=sent.edit)
    framing = _framing(sent, result)
    extras = {Extra.ERROR: sent.error_event, Extra.KEEP_ALIVE: sent.keep_alive}
    return Stream(
        sent.stream,
        sent.content_type,
        framing,
        sent.body,
        sent.steps,
        framings.read(framing, sent.body).events,
        fails=sent.fails,
        echoes=placeholders and has_placeholder(sent.body),
        extras={name: data for name, data in extras.items() if data},
        transport=result.probe.traits,
        edit=sent.edit,
    )


def _framing(sent: Sent, result: Result) -> Framing:
    """A probe may give any content type. It is then the first framing that finds an event."""
    possible = result.probe.traits.framings
    fitting = (each for each in possible if framings.read(each, sent.body).events)
    return framings.framing_of(sent.content_type) or next(fitting, possible[0])
