"""A scenario's steps, in the form in which a script writes them out."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from diffcut._cases import case
from diffcut._model.endings import Move
from diffcut._repro.choice import UnscriptableError
from diffcut._streams import websocket_frames
from diffcut._streams.placeholders import has_placeholder, placeholder_spans
from diffcut._streams.stream import Stream

_AFTER_EVENT = {
    "sse": re.compile(rb"(?<=\n\n)|(?<=\r\r)|(?<=\n\r\n)"),
    "ndjson": re.compile(rb"(?<=\n)"),
}
_WAITS = (Move.WAIT_FOR_READ, Move.WAIT_FOR_CONSUMER, Move.HOLD_IF_STOPPED)
_IN_PLACEHOLDER = (
    "Its cuts lie inside a placeholder, or between two in one message, and a script cannot find "
    "that byte once they are filled.",
    "Write the values into the stream in place of the placeholders, and measure again.",
)


class Data(NamedTuple):
    """Bytes to send, as one literal."""

    data: bytes
    fills: bool = False
    """Whether it has placeholders to fill first."""
    first_byte: int | None = None
    """If it is the payload of a WebSocket frame, that frame's first byte."""
    start: int | None = None
    stop: int | None = None
    """With `start`, the part of that frame which is sent."""


class Step(NamedTuple):
    kind: str
    """SEND, PAD, REPEAT, PAUSE, or the name of a `Move`. FINISH has the last pieces."""
    pieces: Sequence[Data] = ()
    number: float = 0
    """For PAD, how many writes. For REPEAT, the seconds between two."""


_Group: TypeAlias = tuple[bytes, int] | Move | case.Repeat


def written_steps(steps: Sequence[case.Step], stream: Stream, *, holds: bool) -> list[Step]:
    """Without `holds`, a consumer that has stopped is sent the rest after a pause."""
    sent = b"".join(step for step in steps if isinstance(step, bytes))
    found: list[Step] = []
    extras, at = stream.extras.values(), 0
    for step in _grouped(steps):
        if isinstance(step, case.Repeat):
            pieces = _pieces(step.data, range(len(step.data)), stream, fills=True)
            found.append(Step("REPEAT", pieces, round(step.seconds, 3)))
        elif isinstance(step, tuple):
            data, times = step
            part = range(at, at := at + len(data) * times)
            if times > 1:
                found.append(Step("PAD", [Data(data)], times))
            elif data:
                fills = stream.echoes or data in extras
                pieces = [*_take_last_send(found), *_pieces(sent, part, stream, fills=fills)]
                found.append(Step("SEND", pieces))
        elif step in _WAITS:
            found += [Step("PAUSE"), *[Step(step.name)] * (holds and step is Move.HOLD_IF_STOPPED)]
        elif step is Move.FINISH:
            found.append(Step(step.name, _take_last_send(found)))
        elif step is not Move.END_IF_GONE:  # What is sent to a client that has left does no harm.
            found.append(Step(step.name))
    return found


def _take_last_send(steps: list[Step]) -> Sequence[Data]:
    """Bytes with no wait between them go out in one write."""
    return steps.pop().pieces if steps and steps[-1].kind == "SEND" else ()


def literal_pieces(data: bytes, stream: Stream, *, fills: bool) -> list[Data]:
    """One for each event, so that each has a line of the script."""
    after = None if stream.gzip else _AFTER_EVENT.get(stream.framing)
    parts = after.split(data) if after else [data]
    return [Data(part, fills and has_placeholder(part)) for part in parts if part]


def refuse_inside_placeholder(offset: int, stream: Stream) -> None:
    if stream.echoes and any(offset in span[1:] for span in placeholder_spans(stream.body)):
        raise UnscriptableError(*_IN_PLACEHOLDER)


def _grouped(steps: Sequence[case.Step]) -> Iterator[_Group]:
    """Each write with how often it comes in a row. A large event is hundreds of equal ones."""
    writes: list[list[case.Step]] = []
    for step in steps:
        if step is Move.WAIT_FOR_READ and writes:
            writes[-1].append(step)
        else:
            writes.append([step])
    for (step, *waits), equal in groupby(writes):
        times = len([*equal])
        if isinstance(step, bytes) and waits and times > 1:
            yield step, times
        else:
            own: _Group = (step, 1) if isinstance(step, bytes) else step
            yield from [own, *[Move.WAIT_FOR_READ] * len(waits)] * times


def _pieces(sent: bytes, part: range, stream: Stream, *, fills: bool) -> list[Data]:
    if stream.framing != "websocket":
        return literal_pieces(sent[part.start : part.stop], stream, fills=fills)
    # A cut frame's length depends on all of its placeholders, also on those that are not sent.
    whole = stream.body if stream.body.startswith(sent) else sent
    pieces, done = [], part.start
    for frame in websocket_frames.frames(whole):
        start, stop = max(frame.start, part.start), min(frame.end, part.stop)
        if start >= stop:
            continue
        payload, done = whole[frame.payload : frame.end], stop
        data = Data(payload, fills and has_placeholder(payload), whole[frame.start])
        if (start, stop) == (frame.start, frame.end):
            pieces.append(data)
        elif data.fills and stream.padded_at is None:
            first, last = (_index(at, frame, payload) for at in (start, stop))
            pieces.append(data._replace(start=first, stop=last))
        elif data.fills:
            raise UnscriptableError(*_IN_PLACEHOLDER)
        else:
            pieces.append(Data(whole[start:stop]))
    return pieces + [Data(whole[done : part.stop])] * (done < part.stop)


def _index(offset: int, frame: websocket_frames.Frame, payload: bytes) -> int | None:
    """Counted from the end of the frame that filling does not move away from it."""
    spans = placeholder_spans(payload)
    if offset in (frame.start, frame.end):
        return None
    if offset - frame.payload <= spans[0].start:
        return offset - frame.start
    if offset - frame.payload >= spans[-1].stop:
        return offset - frame.end
    raise UnscriptableError(*_IN_PLACEHOLDER)
