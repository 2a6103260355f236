"""Two sides show different content for one whole stream. Which of them, if either, is wrong?

The stream decides. Where one side's content is the other's and more, the surplus is either text
that the stream carried, which the shorter side lost, or text said more often than the stream says
it. Anything else, such as a new field or an empty value, is a difference that faults neither side.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple, TypeAlias

from diffcut._common.errors import UsageError
from diffcut._common.values import Json, canonical, is_empty, same
from diffcut._streams.payloads import payload
from diffcut._streams.stream import DONE, Stream

Surplus: TypeAlias = Literal["lost", "repeated", "end mark"]
_Path: TypeAlias = tuple[str, ...]

# Keys under which providers keep what describes an answer, as opposed to the answer.
_METADATA = re.compile(
    r"(?i:id|type|object|model|role|event|status|index|method|jsonrpc|usage|timestamp|signature"
    r"|obfuscation|logprobs|provider|created(_at)?|.*(_id|reason|fingerprint|tier|metadata))|.*Id"
)
_KEEP_ALIVE = re.compile(r"ping|heartbeat|keep[-_]?alive", re.IGNORECASE)
_MOST_PIECES = 5_000
"""Each piece is searched for in the whole text, so only the longest are."""


class _Longer(NamedTuple):
    """A text with characters that the shorter side's lacks."""

    short: str
    long: str


class _Added(NamedTuple):
    """An item or a field's value that the shorter side lacks."""

    value: Json
    copies: int = 1
    """How often its list holds it."""
    is_new_field: bool = False


def surplus(short: Json, long: Json, stream: Stream, *, new_fields: bool) -> Surplus | None:
    """What `long` has beyond `short`. `new_fields` is whether a key of its own can count."""
    gaps = _gaps(short, long)
    if not gaps:
        return None
    sent, shown = _Sent(stream), "\0".join(text for _, text in _texts(short))
    kinds = {
        sent.longer(gap) if isinstance(gap, _Longer) else sent.added(gap, shown)
        for gap in gaps
        if new_fields or isinstance(gap, _Longer) or not gap.is_new_field
    } - {None}
    if "end mark" in kinds and (len(kinds) > 1 or not sent.is_extracted(short)):
        kinds.remove("end mark")  # To a plain reader of events, it is one more of them.
    return kinds.pop() if len(kinds) == 1 else None


def is_garbled(own: Json, other: Json, stream: Stream) -> bool:
    """Whether `own` has other characters beyond ASCII than the stream, where `other` has not."""
    ours, theirs = ([text for _, text in _texts(each)] for each in (own, other))
    if ours == theirs or [*map(_ascii, ours)] != [*map(_ascii, theirs)]:
        return False
    sent = _Sent(stream)
    return all(
        a == b or (sent.count(b) and not sent.count(a)) for a, b in zip(ours, theirs, strict=True)
    )


def _ascii(text: str) -> bytes:
    return text.encode("ascii", "ignore")


class _Sent:
    """The content that a stream carries. Many say it twice, in parts and whole, under two keys."""

    def __init__(self, stream: Stream) -> None:
        self._payloads = [e.payload for e in stream.events if not _is_filler(e.payload)]
        by_path: dict[_Path, list[str]] = defaultdict(list)
        for path, text in _texts(self._payloads):
            by_path[path].append(text)
        self._joined = ["".join(texts) for texts in by_path.values()]
        self._times: Counter[str] = Counter()
        for texts in by_path.values():
            self._times |= Counter(texts)
        self._pieces = sorted(self._times, key=len, reverse=True)[:_MOST_PIECES]

    def longer(self, gap: _Longer) -> Surplus | None:
        long = gap.long if DONE in gap.short else gap.long.replace(DONE, "")
        if long == gap.short:
            return "end mark"
        gained = [piece for piece in self._pieces if long.count(piece) > gap.short.count(piece)]
        excess = [piece for piece in gained if long.count(piece) > self.count(piece)]
        if not any(piece.strip() and piece in gap.short for piece in excess):
            return "lost" if len(gained) > len(excess) else None
        return "repeated" if len(excess) == len(gained) and self._spells(long) else None

    def added(self, gap: _Added, shown: str) -> Surplus | None:
        if gap.value == DONE:
            return "end mark"
        texts = [text for _, text in _texts(gap.value)]
        if gap.copies > 1:
            times = [n for text in texts if (n := self._times[text] or self.count(text))]
            return None if not times else "repeated" if gap.copies > min(times) else "lost"
        if self._is_event(gap.value):
            return "lost"
        inside = (piece for piece in self._pieces if any(piece in text for text in texts))
        is_lost = any(self.count(text) > shown.count(text) for text in (*texts, *inside))
        return "lost" if is_lost else None

    def is_extracted(self, content: Json) -> bool:
        """Whether the content is text taken out of the events, and not the events themselves."""
        items = content if isinstance(content, list) else [content]
        is_text = all(isinstance(item, str) and '{"' not in item for item in items)
        return is_text and all(isinstance(each, dict) for each in self._payloads)

    def count(self, text: str) -> int:
        return max((joined.count(text) for joined in self._joined), default=0)

    def _is_event(self, value: Json) -> bool:
        with suppress(UsageError):
            value = payload(value.encode()) if isinstance(value, str) else value
        return any(same(value, each) for each in self._payloads)

    def _spells(self, text: str) -> bool:
        """Whether the text is made of the stream's pieces and nothing else."""
        lengths, ends = set(map(len, self._times)), {0}
        for at in range(len(text)):
            if at in ends:
                ends.update(at + n for n in lengths if text[at : at + n] in self._times)
        return len(text) in ends


def _is_filler(event: Json) -> bool:
    name = event.get("type") if isinstance(event, dict) else event
    return is_empty(event) or name == DONE or bool(_KEEP_ALIVE.fullmatch(str(name)))


def _texts(value: Json, path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    """A number is set between NULs, so that it matches only itself."""
    if isinstance(value, dict):
        for key, item in value.items():
            if not _METADATA.fullmatch(key):
                yield from _texts(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, path)
    elif isinstance(value, str):
        yield from [(path, value)] if value else []
    elif value is not None and not isinstance(value, bool):
        yield path, f"\0{value}\0"


def _gaps(short: Json, long: Json) -> list[_Longer | _Added] | None:
    """What `long` has beyond `short`, or None if `short` has something of its own too."""
    if same(short, long) or (is_empty(short) and is_empty(long)):
        return []
    if short is None:
        if isinstance(long, str | list):
            return _gaps(type(long)(), long)
        return [_Added(long)]
    if isinstance(short, str) and isinstance(long, str):
        letters = iter(long)
        return [_Longer(short, long)] if all(letter in letters for letter in short) else None
    if isinstance(short, list) and isinstance(long, list):
        return _list_gaps(short, long)
    if not (isinstance(short, dict) and isinstance(long, dict)):
        return None
    gaps: list[_Longer | _Added] = [
        _Added(long[key], is_new_field=True)
        for key in long.keys() - short.keys()
        if not _METADATA.fullmatch(key)
    ]
    for key, item in short.items():
        if not _METADATA.fullmatch(key):
            if (inner := _gaps(item, long.get(key))) is None:
                return None
            gaps += inner
    return gaps


def _list_gaps(short: list[Json], long: list[Json]) -> list[_Longer | _Added] | None:
    copies, matched = Counter(map(canonical, long)), 0
    gaps: list[_Longer | _Added] = []
    # A short item is easily part of the wrong one, so equal items are paired where that is enough.
    rest = map(canonical, long)
    by_equality = all(canonical(item) in rest for item in short)
    for item in long:
        may_pair = matched < len(short) and (not by_equality or same(short[matched], item))
        inner = _gaps(short[matched], item) if may_pair else None
        if inner is None:
            gaps.append(_Added(item, copies[canonical(item)]))
        else:
            gaps += inner
            matched += 1
    return gaps if matched == len(short) else None
