"""Judging a whole stream under an edit.

It says something other than the recording, so it cannot be held to the control. But all of the
recording's text that the control hands over, and that the edit has left in, has to come through.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from http import HTTPStatus
from types import NoneType
from typing import NamedTuple

from msgspec import structs

from diffcut._cases.case import Case
from diffcut._common.values import Json, ValuePath, same, unlike_parts
from diffcut._judge import bodies, oracle, verdicts
from diffcut._judge.carried import Carried, is_prose, keys_of, texts_in
from diffcut._judge.controls import Standards
from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._judge.value_words import code, value_at
from diffcut._judge.verdicts import Judgement
from diffcut._model.digests import digest_in
from diffcut._model.observed import DATA_FIELDS, OBSERVED, Observed, answer_field
from diffcut._model.records import Flaw, Refusal
from diffcut._model.verdicts import Side
from diffcut._streams.stream import Stream

_RETRIED_FROM = 429
"""After such a status a sound client may wait for long before it asks again."""


class ShownTexts:
    """The texts of a recording that a control hands over."""

    def __init__(self, stream: Stream, control: Observed) -> None:
        self._texts = _texts_of(stream)
        self._keys: dict[str, list[Json]] = {}
        for field in ("result", "delivered", "content"):
            got = [*oracle.texts_by_column(getattr(control, field))]
            if keys := [key for key, text in self._texts.items() if any(text in it for it in got)]:
                self._keys[field] = keys

    def lost(
        self, seen: Observed, edited: Stream, fields: Sequence[str] = ()
    ) -> Iterator[tuple[str, str]]:
        """Each is a field with a text that it lacks. The probe's content is a last resort."""
        now = _texts_of(edited)
        by_path: dict[ValuePath, str] = defaultdict(str)
        for (path, _), text in now.items():
            by_path[path] += text
        for field in fields or [it for it in self._keys if it != "content"] or ["content"]:
            got = [*oracle.texts_by_column(getattr(seen, field))]
            for key in self._keys.get(field, ()):
                text = self._texts[key]
                wanted = now.get(key) or text * (text in by_path[key[0]])
                # What a client may ignore, it may also hand on.
                right = {wanted, text} if edited.edit and edited.edit.is_ignorable else {wanted}
                if wanted and not any(it in each for it in right for each in got):
                    yield field, wanted


class Recording:
    """What a stream's edits are held against: the stream as recorded, and its controls."""

    def __init__(self, stream: Stream, standards: Standards) -> None:
        self.stream, self.standards = stream, standards
        self._texts = {side: ShownTexts(stream, it) for side, it in standards.against.items()}

    @cached_property
    def usual(self) -> "Columns":
        against = self.standards.against
        return Columns.between(against["baseline"], against["candidate"])

    def judge(self, side: Side, seen: Observation, case: Case) -> Judgement:
        """Of a whole stream whose events are edited."""
        if found := verdicts.how_it_ended(seen, case.cut):
            return found
        has_to_cope = case.cut.edit_kind == "variant" and not seen.blame.probe
        if seen.error or seen.announced:
            if has_to_cope or seen.is_client_mistake:
                return Judgement("broken")
            return Judgement("reported", told="raised" if seen.error else "announced")
        if lost := next(self._texts[side].lost(seen, case.stream), None):
            why = f"{OBSERVED[lost[0]].noun} lacks the text {code(lost[1])}".replace("`", "")
            return Judgement("broken", why) if has_to_cope else Judgement("unjudged")
        return Judgement("intact")

    def misfits(self, before: Observation, after: Observation) -> bool:
        """Whether a field that an edit adds seems to have another type than the client expects."""
        if before.failure or after.failure:
            return True
        path = self.usual.beyond(before, after)
        return len({type(value_at(it, path)) for it in (before, after)} - {NoneType}) > 1

    def standards_for(self, case: Case, first: Mapping[Side, Observation]) -> Standards:
        """For the cuts of an edited stream, and with the oracle's ruling on the whole of it."""
        sound = [side for side, seen in first.items() if not seen.failure and side != "release"]
        against = {
            side: first[sound[0] if seen.failure and sound else side]
            for side, seen in first.items()
        }
        flaws: dict[Side, Flaw] = {}
        if case.cut.edit_kind == "variant" and len(sound) > 1 and case.stream.edit:
            before, after = first["baseline"], first["candidate"]
            if self.usual.beyond(before, after):
                stream = self.stream if case.stream.edit.is_ignorable else case.stream
                carried = Carried([stream] * max(1, min(before.requests, after.requests)))
                ruling = oracle.rule(before, after, carried, self.usual.covers)
                if path := ruling.wrong_after or ruling.wrong_before:
                    flaws["candidate" if ruling.wrong_after else "baseline"] = Flaw("value", path)
        return Standards(against, flaws=flaws)


def judge_refused(
    seen: Observation, control: Observation, case: Case, refusal: Refusal
) -> Judgement:
    """A client has to tell its caller, or else get the whole answer in spite of the refusal."""
    if seen.killed and refusal.status >= _RETRIED_FROM and seen.killed.kind == "killed":
        return Judgement("unjudged", seen.killed)
    if found := verdicts.how_it_ended(seen, case.cut):
        return found
    if seen.error and seen.is_client_mistake:
        return Judgement("broken")
    of_the_file = [name for name in DATA_FIELDS if digest_in(getattr(control, name))]
    has_all = len(seen.delivered) >= len(control.delivered) and all(
        same(getattr(seen, name), getattr(control, name))
        for name in (answer_field(control), "settled", *of_the_file)
    )
    if has_all and not seen.failure:
        return Judgement("intact")
    if case.stream.is_body:
        seen = bodies.without_as_file(seen, refusal)
    signs, terminal = ErrorSigns.of_refusal(case.stream, refusal), case.probe.terminal
    if refusal.status == HTTPStatus.OK and "json" not in refusal.content_type:
        # A page that is no error is an answer with no event.
        return verdicts.against_control(seen, control, structs.replace(case.cut, k=0), terminal)
    return verdicts.against_error(seen, signs, terminal, has_error=True)


class Columns(NamedTuple):
    """Where the builds differ without any edit. To differ there under an edit is no news."""

    paths: frozenset[ValuePath]

    @classmethod
    def between(cls, before: Observed, after: Observed) -> "Columns":
        return cls(frozenset(map(keys_of, _unlike_parts(before, after))))

    def covers(self, path: ValuePath) -> bool:
        keys = keys_of(path)
        # One value may stand in several places, such as in each item and in the final object.
        return any(
            keys[: len(usual)] == usual
            or (usual[1:] and isinstance(usual[-1], str) and usual[-1] == keys[-1])
            for usual in self.paths
        )

    def beyond(self, before: Observed, after: Observed) -> ValuePath | None:
        """The first further place at which two runs differ."""
        return next((it for it in _unlike_parts(before, after) if not self.covers(it)), None)


def _unlike_parts(before: Observed, after: Observed) -> Iterator[ValuePath]:
    for name in oracle.FIELDS:
        yield from unlike_parts(getattr(before, name), getattr(after, name), (name,))


def _texts_of(stream: Stream) -> dict[Json, str]:
    """By path and indexes, all the pieces of each text that is no name."""
    pieces: dict[Json, list[str]] = defaultdict(list)
    for event in stream.events:
        for path, text, indexes in texts_in(event.payload):
            pieces[path, indexes].append(text)
    # What every event repeats, such as a model's name, is no answer.
    joined = {key: "".join(it) for key, it in pieces.items() if len({*it}) > 1 or len(it) == 1}
    return {
        key: text for key, text in joined.items() if is_prose(text) and "{{request." not in text
    }
