"""One cut as the steps that a transport plays."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import TypeAlias

from diffcut._model.result import Cut
from diffcut._probe.probe import Probe, Reply
from diffcut._scenario import requests
from diffcut._scenario.endings import Move
from diffcut._scenario.requests import Request
from diffcut._streams import sse
from diffcut._streams.stream import Stream

Step: TypeAlias = bytes | Move


@dataclass(frozen=True)
class Scenario:
    probe: Probe
    stream: Stream
    cut: Cut

    @property
    def offset(self) -> int:
        """The byte of the stream, as written, at which the cut or the split lies."""
        if self.cut.traits.counts_items:
            return len(self.stream.body)
        return self.stream.offset(self.cut.k) if self.cut.cuts == "events" else self.cut.k

    @property
    def events_sent(self) -> int:
        return bisect_right(self.stream.events, self._sent, key=lambda event: event.end)

    def reply(self, request: Request) -> Reply | None:
        """The first of the probe's rules that describes a request."""
        return next((r for r in self.probe.replies if request.matches(r.when)), None)

    def steps(self, request: Request, number: int) -> tuple[Step, ...]:
        """The answer to a request for the stream. `number` counts those, from 1."""
        body, offset, later = self.stream.body, self.offset, self.probe.later
        if number > 1 and later != "same":
            rest = body[self._resume_at(request) :] if later == "resume" else body
            return requests.fill(rest, request) if self.stream.echoes else rest, Move.FINISH
        if self.stream.echoes:
            offset = requests.filled_offset(body, offset, request)
            body = requests.fill(body, request)
        second_part = (Move.WAIT_FOR_READ, body[offset:]) if self.cut.cuts == "splits" else ()
        return body[:offset], *second_part, *self.cut.traits.moves

    @property
    def _sent(self) -> int:
        return len(self.stream.body) if self.cut.is_whole else self.offset

    def _resume_at(self, request: Request) -> int:
        """Where a server that honours `Last-Event-ID` goes on.

        An id can stand for several events, as those without one keep the last. A client that names
        the right id cannot say how many of them it has had, so it gets what it has not been sent.
        """
        named = request.headers.get("last-event-id", "")
        blocks = [(b.blank.end, b) for b in sse.blocks(self.stream.body) if b.blank]
        if self.stream.framing != "sse" or not any(block.id for _, block in blocks):
            return 0
        sent = [(end, block) for end, block in blocks if end <= self._sent]
        ids = [block for _, block in sent if block.id is not None]
        # Readers disagree on whether a block with no data sets the id.
        of_events = [block for block in ids if block.is_event]
        if named in (found[-1].id if found else "" for found in (ids, of_events)):
            return sent[-1][0] if sent else 0
        return next((end for end, block in blocks if named and block.id == named), 0)
