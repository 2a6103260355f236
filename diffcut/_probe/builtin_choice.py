"""Which built-in probe and which stock stream a new probe should start from."""

import re
from collections.abc import Iterable
from pathlib import Path

from diffcut._common.errors import UsageError
from diffcut._common.values import leaves, names_in
from diffcut._probe.loading import builtin_probes, load_probe
from diffcut._streams.settings import StreamSettings
from diffcut._streams.stock import FORMATS, PREFIX, stock_stream
from diffcut._streams.stream import DONE, Event

_LEAST_LIKENESS = 0.5


def fitting_builtin(ecosystem: str, package: str, stream: Path | None) -> str | None:
    """One for the package. Given a stream, one whose own stream is in the same format."""
    listed = (each for each in builtin_probes() if ":" not in each.name)
    names = [each.name for each in listed if (each.ecosystem, each.package) == (ecosystem, package)]
    names.sort(key=len)  # A package's plainest probe has the shortest name.
    likeness = {name: _likeness(name, stream) if stream else 1 for name in names}
    fitting = (name for name in names if likeness[name] >= _LEAST_LIKENESS)
    return max(fitting, key=likeness.__getitem__, default=None)


def fitting_stock(code: Iterable[Path]) -> str | None:
    """The stock stream whose own field names and event types these files use most."""
    texts = (path.read_text("utf-8", "replace") for path in code)
    used = {word for text in texts for word in re.findall(r"\w+", text)}
    words = {name: _words_of(name) for name in FORMATS}
    shares = {}
    for name in words:
        own = words[name].difference(*(it for other, it in words.items() if other != name))
        shares[PREFIX + name] = len(own & used) / len(own)
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= _LEAST_LIKENESS else None


def _words_of(stock: str) -> set[str]:
    events = stock_stream(PREFIX + stock, StreamSettings()).events
    values = [*leaves([event.payload for event in events])]
    types = (str(value) for path, value in values if path[-1] == "type")
    names = (name for path, _ in values for name in names_in(path))
    return {*re.findall(r"\w+", " ".join([*names, *types, *(it.name or "" for it in events)]))}


def _likeness(name: str, stream: Path) -> float:
    """The share of the fields in the probe's first and last event that the stream has too.

    Those two events are much the same in every answer of a format, whatever lies between them.
    """
    try:
        given = load_probe(name, [stream]).streams
    except UsageError:  # It may be for another transport. If it is just bad, `new` says so later.
        return 0
    usual = load_probe(name).streams[0]
    if usual.is_body or any(each.is_body for each in given):
        return usual.is_body and all(each.is_body for each in given)
    events = [event for event in usual.events if event.payload != DONE]
    own = _fields(events[0]) | _fields(events[-1])
    found = {field for each in given for event in each.events for field in _fields(event)}
    return len(own & found) / max(len(own), 1)


def _fields(event: Event) -> set[str]:
    """Many formats have a `type`, so that one counts only with its value."""
    items = event.payload.items() if isinstance(event.payload, dict) else ()
    return {f"type={value}" if key == "type" else key for key, value in items}
