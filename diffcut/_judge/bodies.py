"""Judging a download. The file is the right answer, however many reads it took."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from diffcut._cases import ranges
from diffcut._cases.case import Case
from diffcut._common import limits
from diffcut._common.values import (
    BYTES,
    Json,
    canonical,
    is_number,
    part_at,
    same,
    strings_in,
    text_of,
)
from diffcut._judge import verdicts
from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import Judgement
from diffcut._model.digests import digest_in, digest_of, is_of, is_the_file, strays
from diffcut._model.observed import DATA_FIELDS, Observed, answer_field
from diffcut._model.records import CutPoint, Flaw, Refusal
from diffcut._model.verdicts import Side

_PACKED = "$base64"
_TELLING_START = 8
_HALF_A_CHARACTER = re.compile(r"(?:(?:\\x[0-9a-f]{2}){1,3}|\ufffd)\Z")


def with_digests(seen: Observation, case: Case, control: Observation | None) -> Observation:
    """A field in which the control has the file's data gets a digest, and so does any long one."""
    file, values = case.stream.body, {}
    for name in DATA_FIELDS:
        value = _unpacked(getattr(seen, name))
        data = _joined(value)
        is_data = digest_in(getattr(control, name)) if control else _is_data(value, data, file)
        # An error's text has to stay, to tell whether the caller has got it.
        if data is None or not is_data or (case.refusal and not _starts_alike(data, file)):
            values[name] = _as_json(value, file)
        else:
            values[name] = [digest_of(data, file)] if name == "delivered" else digest_of(data, file)
    sizes = seen.delivered  # A probe may deliver the size of each read, or of all so far.
    if sizes and all(map(is_number, sizes)):
        usual = control.delivered if control else sizes
        if all(map(is_number, usual)) and len(file) in (sum(usual), *usual[-1:]):
            values["delivered"] = [sum(sizes) if sum(sizes) <= len(file) else sizes[-1]]
    # A client may wait for a block of any size, so none is late with a part of a file.
    return replace(seen, **values, while_open=None)


def without_as_file(seen: Observation, refusal: Refusal) -> Observation:
    """An error's text that comes in place of the file, with no status, tells the caller nothing."""
    text = refusal.body.decode()

    def is_as_file(value: Json) -> bool:
        return text in "".join(strings_in(value)) and b"%d" % refusal.status not in canonical(value)

    return replace(seen, **{name: [] for name in DATA_FIELDS if is_as_file(getattr(seen, name))})


def _unpacked(value: Json) -> Json:
    if isinstance(value, list):
        return [*map(_unpacked, value)]
    if isinstance(text := part_at(value, (_PACKED,)), str):
        with suppress(ValueError):  # The file itself may have that key.
            return base64.b64decode(text)
    return {key: _unpacked(it) for key, it in value.items()} if isinstance(value, dict) else value


def _joined(value: Json) -> bytes | str | None:
    pieces = value if isinstance(value, list) else [value]
    kinds = {*map(type, pieces)}
    return b"".join(pieces) if kinds == {bytes} else "".join(pieces) if kinds == {str} else None


def _is_data(value: Json, data: bytes | str | None, file: bytes) -> bool:
    """Where lines end is a client's own work, so those of a short file are compared as they are."""
    if data is None or len(data) > limits.KEPT_BODY_BYTES:
        return data is not None
    if isinstance(value, list) and 1 < len(value) < len(data) and b"\n" in file.rstrip():
        line_end = "\n" if isinstance(data, str) else b"\n"
        if not any(line_end in piece[:-1] for piece in value):
            return False
    return isinstance(data, bytes) or _starts_alike(data, file)


def _starts_alike(data: bytes | str, file: bytes) -> bool:
    start = data[:_TELLING_START]
    own = start.encode() if isinstance(start, str) else start
    return bool(own) and own in file[: 5 * _TELLING_START]


def _as_json(value: Json, file: bytes) -> Json:
    if isinstance(value, list):
        return [_as_json(item, file) for item in value]
    if isinstance(value, dict):
        return {key: _as_json(item, file) for key, item in value.items()}
    if isinstance(value, bytes | str) and len(value) > limits.KEPT_BODY_BYTES:
        return digest_of(value, file)
    return {BYTES: value.decode(errors="backslashreplace")} if isinstance(value, bytes) else value


def _are_joined(items: Sequence[Json]) -> bool:
    return bool(digest_in(items)) or (len(items) == 1 and is_number(items[0]))


def against_control(
    case: Case, seen: Observation, control: Observation, cut: CutPoint, terminal: Sequence[Json]
) -> Judgement:
    is_older = False
    if _has_met_a_change(case, seen):
        if seen.error or seen.announced:
            return Judgement("reported", told="raised" if seen.error else "announced")
        if case.offer == "changed" and _stays_with_older_file(case, seen, control):
            if not any(_is_shorter(name, seen, control) for name in DATA_FIELDS):
                return Judgement("unjudged")
            is_older = True
    stand_in = "saved" if digest_in(control.saved) else "delivered" * bool(control.delivered)
    if getattr(control, answer_field(control)) is None and stand_in:
        seen, control = (replace(it, content=getattr(it, stand_in)) for it in (seen, control))
    if not (cut.is_whole and cut.traits.completes):
        has_all = control.content is not None and same(seen.content, control.content)
        # A client that starts again hands the first bytes over twice, and may still be right.
        if has_all and seen.requests > 1:
            seen = replace(seen, delivered=control.delivered)
        if not is_older and any(_is_spoiled(name, seen, control) for name in DATA_FIELDS):
            return Judgement("altered")
        if _are_joined(control.delivered):
            seen = replace(seen, delivered=control.delivered)
        elif _ends_inside_a_line(seen.delivered, control.delivered):
            seen = replace(seen, delivered=seen.delivered[:-1])
    return verdicts.against_control(seen, control, cut, terminal)


def _has_met_a_change(case: Case, seen: Observation) -> bool:
    """A client may well give up if the file changes, or if it does not get the part it asks for."""
    asked = (part_at(each, ("headers", "range")) for each in seen.request_log)
    return case.starts_with_older_file or (case.offer in ("ignored", "changed") and any(asked))


def _stays_with_older_file(case: Case, seen: Observation, control: Observation) -> bool:
    """It has all of that version, or has never asked again and so cannot know of the newer."""
    older = ranges.older_version(case.stream.body)
    has_older = any(is_of(getattr(seen, name), older) for name in DATA_FIELDS)
    return has_older or (case.starts_with_older_file and seen.requests <= control.requests)


def _is_shorter(name: str, seen: Observation, control: Observation) -> bool:
    own, whole = (digest_in(getattr(it, name)) for it in (seen, control))
    return bool(whole) and (own["size"] if own else 0) < whole["size"]


def _ends_inside_a_line(items: Sequence[Json], whole: Sequence[Json]) -> bool:
    if not 0 < len(items) <= len(whole):
        return False
    own, line = text_of(items[-1]), text_of(whole[len(items) - 1])
    return own is not None and line is not None and line.startswith(_HALF_A_CHARACTER.sub("", own))


def _is_spoiled(name: str, seen: Observation, control: Observation) -> bool:
    """A client that fails may leave a file behind for which it has only made room."""
    own = digest_in(getattr(seen, name))
    if not (strays(own) and is_the_file(getattr(control, name))):
        return False
    return name == "delivered" or not seen.error or own["size"] > own["file_size"]


def wrong_side(before: Observed, after: Observed) -> dict[Side, Flaw]:
    """Of two builds that take the whole body, one that alone does not end up with the file."""
    for name in DATA_FIELDS:
        values = [getattr(it, name) for it in (before, after)]
        was_right, is_right = map(is_the_file, values)
        # Lines or records are no worse than the bytes that they came from.
        if was_right != is_right and all(digest_in(it) or not it for it in values):
            return {"candidate" if was_right else "baseline": Flaw("value", (name,))}
    return {}
