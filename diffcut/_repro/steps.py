"""A case's steps, as the data that a player reads.

A step is bytes to send, a table with bytes to `fill` first or with a `slice` of the file, or a list
that begins with a move.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from diffcut._common import limits
from diffcut._common.values import Json
from diffcut._model.endings import Move, Repeat, Step
from diffcut._repro.choice import UnscriptableError
from diffcut._streams import websocket_frames
from diffcut._streams.placeholders import has_placeholder, placeholder_spans
from diffcut._streams.stream import Framing, Stream

WRITE_THE_VALUES = (
    "Write the values into the stream in place of the placeholders, and measure again."
)
A_SMALLER_FILE = f"Measure again with a file of up to {limits.KEPT_BODY_BYTES // 1024} KiB."
_SHORT = 32
_MOST_FULL_PAUSES, _BRIEFLY = 8, 0.001
"""More of them would use up a client's timeout, so each then takes only that many seconds."""
_IN_PLACEHOLDER = (
    "Its cuts lie inside a placeholder, or between two in one message, and a script cannot find "
    "that byte once they are filled."
)
_AFTER_EVENT: dict[Framing | None, re.Pattern[bytes]] = {
    "sse": re.compile(rb"(?<=\n\n)|(?<=\r\r)|(?<=\n\r\n)"),
    "ndjson": re.compile(rb"(?<=\n)"),
}
_WAITS = (Move.WAIT_FOR_READ, Move.WAIT_FOR_CONSUMER, Move.LINGER, Move.HOLD_IF_STOPPED)


def written_steps(steps: Sequence[Step], stream: Stream, *, holds: bool) -> list[Json]:
    """Without `holds`, a consumer that has stopped is sent the rest after a pause."""
    sent = b"".join(step for step in steps if isinstance(step, bytes))
    found: list[Json] = []
    at, grouped = 0, [*_grouped(steps)]
    is_in_bytes = sum(step is Move.WAIT_FOR_READ for step, _ in grouped) > _MOST_FULL_PAUSES
    pause: list[Json] = ["pause", *[_BRIEFLY] * is_in_bytes]
    for step, times in grouped:
        if isinstance(step, Repeat):
            again = _pieces(step.data, range(len(step.data)), stream, fills=True)
            found.append(["hold", round(step.seconds, 3), *again])
        elif isinstance(step, bytes):
            part = range(at, at := at + len(step) * times)
            if times > 1:
                unit = step[:1] if len({*step}) == 1 else step
                found.append(["pad", times, unit, len(step) // len(unit)])
            else:
                fills = stream.echoes or step in stream.extras.values()
                found += _pieces(sent, part, stream, fills=fills)
        elif step in _WAITS:
            found += [pause, *[["hold if stopped"]] * (holds and step is Move.HOLD_IF_STOPPED)]
        elif step is not Move.END_IF_GONE:  # What is sent to a client that has left does no harm.
            found.append([step.name.lower()])
    return found


def pieces(data: bytes, framing: Framing | None, *, fills: bool) -> list[Json]:
    """One for each event, so that each has a line of the script."""
    parts = _AFTER_EVENT[framing].split(data) if framing in _AFTER_EVENT else [data]
    return [{"fill": part} if fills and has_placeholder(part) else part for part in parts if part]


def refuse_inside_placeholder(offset: int, stream: Stream) -> None:
    if stream.echoes and any(offset in span[1:] for span in placeholder_spans(stream.body)):
        raise UnscriptableError(_IN_PLACEHOLDER, WRITE_THE_VALUES)


def _grouped(steps: Sequence[Step]) -> Iterator[tuple[Step, int]]:
    """Each step with how often it comes in a row. A large event is hundreds of equal writes."""
    writes: list[list[Step]] = []
    for step in steps:
        if step is Move.WAIT_FOR_READ and writes:
            writes[-1].append(step)
        else:
            writes.append([step])
    for write, equal in groupby(writes):
        times = len([*equal])
        if isinstance(write[0], bytes) and write[1:] and times > 1:
            yield write[0], times
        else:
            yield from ((step, 1) for step in write * times)


def _pieces(sent: bytes, part: range, stream: Stream, *, fills: bool) -> list[Json]:
    if stream.is_body:
        return _of_the_file(sent[part.start : part.stop], stream)
    if stream.framing == "grpc" and fills and has_placeholder(sent):
        raise UnscriptableError("A script cannot fill a gRPC message.", WRITE_THE_VALUES)
    if stream.framing != "websocket":
        return pieces(sent[part.start : part.stop], stream.framing, fills=fills)
    # A cut frame's length depends on all of its placeholders, also on those that are not sent.
    whole = stream.body if stream.body.startswith(sent) else sent
    found: list[Json] = []
    done = part.start
    for frame in websocket_frames.frames(whole):
        start, stop = max(frame.start, part.start), min(frame.end, part.stop)
        if start >= stop:
            continue
        payload, done = whole[frame.payload : frame.end], stop
        if not (fills and has_placeholder(payload)):
            found.append(whole[start:stop])
        elif frame.end - frame.start > max(len(stream.body), stop - start):  # It is padded.
            raise UnscriptableError(_IN_PLACEHOLDER, WRITE_THE_VALUES)
        else:
            ends = [_index(at, frame, payload) for at in (start, stop)]
            found.append({"fill": payload, "frame": whole[frame.start], "part": ends})
    return found + [whole[done : part.stop]] * (done < part.stop)


def _of_the_file(data: bytes, stream: Stream) -> list[Json]:
    """An older version of the file has a first byte of its own."""
    for own in (0, 1) if len(data) > _SHORT else ():
        if (start := stream.body.find(data[own:])) >= 0:
            return [*filter(None, [data[:own]]), {"slice": [start, start + len(data) - own]}]
    if len(data) > limits.KEPT_BODY_BYTES:
        raise UnscriptableError("Its body is too large to hold compressed.", A_SMALLER_FILE)
    return [data] * bool(data)


def _index(offset: int, frame: websocket_frames.Frame, payload: bytes) -> int | None:
    """Counted from the end of the frame that filling does not move away from it."""
    spans = placeholder_spans(payload)
    if offset in (frame.start, frame.end):
        return None
    if offset - frame.payload <= spans[0].start:
        return offset - frame.start
    if offset - frame.payload >= spans[-1].stop:
        return offset - frame.end
    raise UnscriptableError(_IN_PLACEHOLDER, WRITE_THE_VALUES)
