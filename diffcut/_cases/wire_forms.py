"""The spelling in a cut's id, such as `crlf+gzip`: rewrites of the bytes, and wire transforms."""

from collections.abc import Collection
from functools import lru_cache

from diffcut._cases.transforms import TRANSFORMS, Transform
from diffcut._model.records import edit_kind
from diffcut._model.transport_traits import HTTP, TransportTraits
from diffcut._streams.spellings import LAST, LINE_ENDS, QUICK_RETRY, REWRITES, Rewrite
from diffcut._streams.stream import Stream

_PARTS: dict[str, Rewrite | Transform] = {**REWRITES, **TRANSFORMS}
SPELLINGS = tuple(_PARTS)


@lru_cache
def transforms_of(spelling: str) -> tuple[Transform, ...]:
    """In the order in which they apply. An encoding has to know where the body ends."""
    found = (each for name, each in TRANSFORMS.items() if name in spelling.split("+"))
    return tuple(sorted(found, key=lambda it: (it.end == "own-chunks", it.encoding is not None)))


def is_large(spelling: str) -> bool:
    return any(each.pads_at for each in transforms_of(spelling))


def is_never_cut(spelling: str) -> bool:
    return any(each.is_never_cut for each in transforms_of(spelling))


def breaks_an_archive(spelling: str) -> bool:
    """Whether a cut leaves compressed data without its end."""
    return any(each.encoding and each.telling_endings for each in transforms_of(spelling))


def can_join(names: Collection[str]) -> bool:
    """A response has one kind of line end, one encoding, one end and one way with ranges."""
    transforms = [TRANSFORMS[name] for name in names if name in TRANSFORMS]
    kinds = [[getattr(it, trait) for it in transforms] for trait in ("encoding", "end", "ranges")]
    return all(sum(map(bool, each)) < 2 for each in (*kinds, {*names} & {*LINE_ENDS}))


def has_length(spelling: str) -> bool:
    return any(each.has_length for each in transforms_of(spelling))


def padded_at(stream: Stream, spelling: str) -> int | None:
    return next((each.pads_at(stream) for each in transforms_of(spelling) if each.pads_at), None)


def has_meaning(spelling: str, transport: TransportTraits) -> bool:
    """Whether any stream on this transport could have that spelling."""
    if transport.has_messages and any(each.needs_response for each in transforms_of(spelling)):
        return False
    if transport is not HTTP and any(it.end == "own-chunks" for it in transforms_of(spelling)):
        return False
    parts = (_PARTS[name] for name in spelling.split("+") if name in _PARTS)
    return all({*each.framings} & {*transport.framings} for each in parts)


def spellings_for(transport: TransportTraits, are_bodies: Collection[bool]) -> list[str]:
    """Those to try unasked, on bodies, on streams of events or on both."""

    def suits(name: str, is_body: bool) -> bool:
        framings = _PARTS[name].framings
        return "body" in framings and not has_length(name) if is_body else framings != ("body",)

    meaningful = (name for name in SPELLINGS if has_meaning(name, transport))
    return [name for name in meaningful if any(suits(name, it) for it in are_bodies or [False])]


def as_it_came(stream: Stream) -> str:
    """The spelling with the recorded encoding and length, unless it is the usual one."""
    if stream.came_with is None:
        return ""
    encoding, has_length = stream.came_with
    is_plain_body = stream.is_body and not encoding
    end = None if has_length == is_plain_body else "length" if has_length else "last-chunk"
    encoded = [name for name, it in TRANSFORMS.items() if it.encoding == encoding][:1]
    return "+".join(encoded + [name for name, it in TRANSFORMS.items() if end and it.end == end])


def respell(stream: Stream, spelling: str) -> Stream | None:
    """The stream with its bytes rewritten, or None if it has no such spelling."""
    names = sorted(spelling.split("+"), key=lambda name: LAST.get(name, 0))
    fits = all(stream.framing in _PARTS[name].framings for name in names)
    if not (fits and has_meaning(spelling, stream.transport)):
        return None
    for name in filter(REWRITES.__contains__, names):
        stream = REWRITES[name].spell(stream)
    return None if is_large(spelling) and padded_at(stream, spelling) is None else stream


def spelling_phrase(spelling: str) -> str:
    """A result file may name a spelling that these tables lack."""
    names = spelling.split("+")
    return " and ".join(_PARTS[n].phrase if n in _PARTS else f"the spelling {n}" for n in names)


def names_set_by(spelling: str) -> set[str]:
    """Of the headers and the fields of SSE that it adds or takes away."""
    names = {REWRITES[name].sets for name in spelling.split("+") if name in REWRITES}
    names |= {QUICK_RETRY.sets} if edit_kind(spelling) == "answer" else set()
    headers = {name for each in transforms_of(spelling) for name in each.headers(0)}
    is_framed = any(each.end or each.encoding for each in transforms_of(spelling))
    return (
        names - {""} | headers | ({"transfer-encoding", "content-length"} if is_framed else set())
    )
