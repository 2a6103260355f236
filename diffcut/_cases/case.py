"""A case is all that decides one replay. It turns a request into the steps that a server takes."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from diffcut._cases import ranges, wire_forms
from diffcut._cases.requests import Request, echoes
from diffcut._cases.transforms import TRANSFORMS, WITH_LENGTH, Transform
from diffcut._common import limits
from diffcut._model.endings import Extra, Move, Repeat, Step
from diffcut._model.records import AS_RECORDED, CutPoint, Refusal
from diffcut._probe.probe import Probe
from diffcut._streams import framings, grpc_frames, sse, websocket_frames
from diffcut._streams.splices import Splice, moved, spliced
from diffcut._streams.stream import Stream

_SMALL_WRITE = b" " * (16 * 1024)
"""The most that one TLS record holds."""
_TIMEOUT_WHEN_LARGE = 30.0
"""A slow parser is to show as processor time, and not as a timeout."""
_KEEP_ALIVES_PER_TIMEOUT = 5
_FIRST_PIECE = 512


class Response(NamedTuple):
    headers: dict[str, str]
    """Only those that the spelling calls for."""
    steps: Sequence[Step]
    refused: tuple[str, ...] = ()
    """The spelling's encodings that the request did not accept."""
    status: int | None = None
    """Where the request has asked for a part of a body."""


@dataclass(frozen=True)
class Case:
    probe: Probe
    stream: Stream
    """With its bytes as the cut's spelling writes them."""
    cut: CutPoint
    """Where the stream stops and how it ends. Its id is the case's."""

    @property
    def transforms(self) -> tuple[Transform, ...]:
        return wire_forms.transforms_of(self.cut.spelling)

    @cached_property
    def padded_at(self) -> int | None:
        return wire_forms.padded_at(self.stream, self.cut.spelling)

    @property
    def refusal(self) -> Refusal | None:
        return self.stream.edit.refusal if self.stream.edit else None

    @property
    def portions(self) -> tuple[int, ...]:
        return self.stream.edit.portions if self.stream.edit else ()

    @property
    def is_large(self) -> bool:
        return self.padded_at is not None

    @property
    def offset(self) -> int:
        """The byte of the stream, as written, at which the cut or the split lies."""
        cut = self.cut
        if cut.traits.counts_items:
            return len(self.stream.body)
        offset = self.stream.offset(cut.k) if cut.cuts == "events" else cut.k
        # Behind half an event, the ending's own event would be garbage.
        return framings.last_boundary(self.stream, offset) if cut.traits.extra else offset

    @property
    def events_sent(self) -> int:
        return bisect_right(self.stream.events, self._sent, key=lambda event: event.end)

    @property
    def timeout(self) -> float:
        return max(self.probe.timeout, _TIMEOUT_WHEN_LARGE * self.is_large)

    @property
    def offer(self) -> str | None:
        """What becomes of the ranges that the server offers, if it does."""
        return next((each.ranges for each in self.transforms if each.ranges), None)

    @property
    def starts_with_older_file(self) -> bool:
        """Until the cut, the server has another version. So a sound client ends with the file."""
        return not self.cut.is_whole and self.offer == "changed"

    @property
    def ends_properly(self) -> bool:
        """Whether it stops early in a way by which the protocol says that this is all."""
        stream = self.stream
        if self.cut.is_whole or not self.cut.traits.completes:
            return False
        if stream.is_body:
            return not any(each.has_length for each in self._with_length(self.transforms))
        is_told_by_status = stream.transport.has_status and not self.probe.final_event
        return is_told_by_status and self.offset in (0, *stream.steps)

    def as_accepted(self, request: Request) -> "Case":
        """Without an encoding that the request does not accept."""
        names = self.cut.spelling.split("+")
        kept = (it for it in names if it not in TRANSFORMS or TRANSFORMS[it].is_accepted(request))
        return replace(self, cut=structs.replace(self.cut, spelling="+".join(kept) or AS_RECORDED))

    def meets_the_cut(self, request: Request) -> bool:
        """A client may fetch a body in many parts, of which only one is cut."""
        return self._holds_the_cut(self._as_served(request)._part(request))

    def respond(self, request: Request) -> Response:
        """The answer to a request for the stream. One that comes after the cut has `began` set."""
        return self._as_served(request)._respond(request)

    def _holds_the_cut(self, part: ranges.Part) -> bool:
        size = len(self.stream.body)
        is_within = part.start <= self.offset < part.stop or self.offset == part.stop == size
        return is_within or self._changes_between_parts

    @property
    def _changes_between_parts(self) -> bool:
        """Where nothing is cut, the file changes once its first part has been sent."""
        return self.cut.is_complete and self.offer == "changed"

    def _as_served(self, request: Request) -> "Case":
        is_older = self.starts_with_older_file
        if self._changes_between_parts:
            part = self._part(request)
            is_older = 0 < part.stop - part.start < len(self.stream.body)
        if request.began or not is_older:
            return self
        older = ranges.older_version(self.stream.body)
        return replace(self, stream=replace(self.stream, body=older))

    def _part(self, request: Request) -> ranges.Part:
        body, later = self.stream.body, self.probe.later if request.began else "same"
        if not self.stream.is_body:
            return ranges.Part(self.resume_at(request) if later == "resume" else 0, len(body))
        is_withdrawn = self.offer == "ignored" and (request.began or self.cut.is_complete)
        honours = not (is_withdrawn or later == "whole")
        return ranges.part_for(request.headers, body, honours_range=honours)

    def _with_length(self, transforms: Sequence[Transform]) -> Sequence[Transform]:
        """A body has a length unless one of these sends it in another way."""
        is_plain = self.stream.is_body and not any(it.end or it.encoding for it in transforms)
        return [*[WITH_LENGTH] * is_plain, *transforms]

    def _respond(self, request: Request) -> Response:
        stream, part = self.stream, self._part(request)
        is_after = request.began and self.probe.later != "same"
        if self.portions:
            steps, unsent = [*self._portion(request)], 0
        elif is_after or not self._holds_the_cut(part):
            steps, unsent = [*self._writes(part.start, part.stop, request), Move.FINISH], 0
        else:
            steps = [*self._steps(request, part.start, part.stop)]
            unsent = max(part.stop - self._sent, 0)
        if self.cut.traits.sends_error:
            unsent = 0
        is_inside = self.cut.cuts == "bytes" and self.cut.traits.completes
        if is_inside and stream.framing == "websocket":
            steps = [websocket_frames.closable(s) if isinstance(s, bytes) else s for s in steps]
        accepted = [each for each in self.transforms if each.is_accepted(request)]
        refused = tuple(str(each.encoding) for each in self.transforms if each not in accepted)
        # A range counts the bytes of the file, so it comes without an encoding.
        accepted = [
            *self._with_length([it for it in accepted if not (it.encoding and part.status)])
        ]
        for transform in accepted:
            steps = [*transform.steps(steps, not unsent)]
        length = unsent + sum(len(step) for step in steps if isinstance(step, bytes))
        headers = {name: text for each in accepted for name, text in each.headers(length).items()}
        return Response({**part.headers, **headers}, steps, refused, part.status)

    def _portion(self, request: Request) -> Iterator[Step]:
        stops = [*map(self.stream.offset, (0, *self.portions)), self.offset]
        start = stops[min(request.earlier, len(stops) - 1)]
        if request.earlier < len(self.portions):
            yield from (*self._writes(start, stops[request.earlier + 1], request), Move.FINISH)
        else:
            yield from self._steps(request, start, len(self.stream.body))

    def _steps(self, request: Request, first: int, end: int) -> Iterator[Step]:
        if self.cut.traits.counts_items:
            stops, between = [it for it in self._paced() if it >= first], Move.HOLD_IF_STOPPED
        else:
            stops = [self.offset, end] if self.cut.cuts == "splits" else [min(self.offset, end)]
            between = Move.WAIT_FOR_READ
        for at, (start, stop) in enumerate(pairwise([first, *stops])):
            yield from [between] if at else []
            yield from self._writes(start, stop, request)
        # With no final event, the close is how a client learns that the stream is over.
        lingers = self.stream.transport.lingers and self.probe.final_event
        if lingers and self.cut.is_whole and self.cut.traits.completes:
            yield Move.LINGER
        for move in self.cut.traits.moves:
            if isinstance(move, Move):
                yield move
            elif move not in self.stream.extras:
                yield Move.FAIL
                return
            else:
                extra = replace(self.stream, body=self.stream.extras[move], echoes=True)
                data = spliced(extra.body, _splices(extra, None, request))
                interval = self.timeout / _KEEP_ALIVES_PER_TIMEOUT
                yield Repeat(data, interval) if move is Extra.KEEP_ALIVE else data

    def _paced(self) -> list[int]:
        """The offsets at which to see whether the consumer has stopped.

        Nothing says which event gives which item. So it begins at about item k + 1, goes on in ever
        longer strides, and keeps the last event, which may end the answer, for a write of its own.
        """
        if self.stream.is_body:
            return [*self._pieces[:-1:4], len(self.stream.body)]  # Each stop takes a wait.
        last = len(self.stream.steps) - 1
        counts = [min((self.cut.k + 1) * (last + 1) // max(self.cut.of, 1), last)]
        while counts[-1] < last:
            counts.append(min(counts[-1] + 2 ** (len(counts) - 1), last))
        return [*map(self.stream.offset, counts), len(self.stream.body)]

    @property
    def _pieces(self) -> list[int]:
        """Where each event ends. A body has pieces instead, each twice as long as the last."""
        if not self.stream.is_body:
            return [*self.stream.steps]
        size = len(self.stream.body)
        first = min(_FIRST_PIECE, (size + 1) // 2)
        return sorted({min(first << doublings, size) for doublings in range(size.bit_length() + 1)})

    def _writes(self, start: int, stop: int, request: Request) -> Iterator[Step]:
        """A part of the body. To be encoded, it comes in a piece for each event."""
        stream, is_encoded = self.stream, any(each.encoding for each in self.transforms)
        inner = {*(self._pieces if is_encoded else ()), self.padded_at or 0}
        marks = [start, *sorted(at for at in inner if start < at < stop), stop]
        # Offsets count the stream as written, so that both sides get one plan whatever their ids.
        splices = [*_splices(stream, self.padded_at, request)]
        body, ends = spliced(stream.body, splices), moved(marks, splices)
        for mark, (first, last) in zip(marks[1:], pairwise(ends), strict=True):
            yield body[first:last]
            if mark == self.padded_at:
                count = limits.PADDING_BYTES // len(_SMALL_WRITE)
                yield from (_SMALL_WRITE, Move.WAIT_FOR_READ) * count

    @property
    def _sent(self) -> int:
        return len(self.stream.body) if self.cut.is_whole else self.offset

    def resume_at(self, request: Request) -> int:
        """Where a server that honours `Last-Event-ID` goes on.

        An id can stand for several events, as those without one keep the last. A client that names
        the right id cannot say how many of them it has had, so it gets what it has not been sent.
        """
        named = request.headers.get("last-event-id", "")
        events = self.stream.body if self.stream.framing == "sse" else b""
        blocks = [(b.blank.end, b) for b in sse.blocks(events) if b.blank]
        if not any(block.id for _, block in blocks):
            return 0
        sent = [(end, block) for end, block in blocks if end <= self._sent]
        ids = [block for _, block in sent if block.id is not None]
        # Readers disagree on whether a block with no data sets the id.
        of_events = [block for block in ids if block.is_event]
        if named in (found[-1].id if found else "" for found in (ids, of_events)):
            return sent[-1][0] if sent else 0
        return next((end for end, block in blocks if named and block.id == named), 0)


def _splices(stream: Stream, padded_at: int | None, request: Request) -> Iterator[Splice]:
    """What turns the body as written into the one that this request gets."""
    if stream.framing == "websocket" and (stream.echoes or padded_at is not None):
        yield from _frame_splices(stream, padded_at, request)
    elif stream.framing == "grpc" and stream.echoes:
        for frame in grpc_frames.frames(stream.body):
            filled = [*echoes(stream.body[frame.payload : frame.end], request, frame.payload)]
            size = frame.end - frame.payload + sum(each.growth for each in filled)
            yield from (Splice(frame.start, frame.payload, grpc_frames.header(size)), *filled)
    elif stream.echoes:
        yield from echoes(stream.body, request)


def _frame_splices(stream: Stream, padded_at: int | None, request: Request) -> Iterator[Splice]:
    """A frame's header has to give the length that its data has once it is filled or padded."""
    for frame in websocket_frames.frames(stream.body):
        data = stream.body[frame.payload : frame.end]
        filled = [*echoes(data, request, frame.payload)] if stream.echoes else []
        is_padded = frame.payload < (padded_at or 0) < frame.end
        size = len(data) + sum(each.growth for each in filled) + limits.PADDING_BYTES * is_padded
        header = websocket_frames.header(frame.opcode, size, is_final=frame.is_final)
        # The last byte is a splice of its own, so that a cut inside the header stays inside it.
        last = min(len(header), frame.payload - frame.start) - 1
        yield Splice(frame.start, frame.payload - 1, header[:last])
        yield Splice(frame.payload - 1, frame.payload, header[last:])
        yield from filled
