"""YAML as plain strings, bytes, lists and tables.

This builds from the parser's events, not with a loader. Cassettes carry tags for Python and Ruby
objects that a safe loader refuses, and libyaml's composer overflows the stack on deep nesting.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._streams.payloads import too_deep
from diffcut._streams.recordings.responses import from_base64

_BINARY = ("tag:yaml.org,2002:binary", "!binary")


def parse(text: str) -> object:
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents = _Builder(events).values(depth=0)
    except (yaml.YAMLError, UnicodeError) as error:
        if "nesting depth" in str(error):  # libyaml reads ahead, and can meet its own limit first.
            raise too_deep() from None
        # The parser's own message can quote the line, and the line can hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""
        raise UsageError(
            f"It is not valid YAML{where}.", "Correct it, or record it again."
        ) from None
    if len(documents) > 1:
        raise UsageError("It holds several YAML documents.", "Give each a file of its own.")
    return documents[0] if documents else None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, object] = {}
        self._aliases = 0

    def values(self, depth: int) -> list[object]:
        """The values up to the end of the current collection."""
        if depth > limits.NESTING:
            raise too_deep()
        values = []
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            if isinstance(event, yaml.AliasEvent):
                values.append(self._alias(event))
            elif isinstance(event, yaml.NodeEvent):
                values.append(self._node(event, depth))
                if event.anchor:
                    self._anchors[event.anchor] = values[-1]
        return values

    def _node(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.ScalarEvent):
            return from_base64(event.value) if event.tag in _BINARY else event.value
        values = self.values(depth + 1)
        if isinstance(event, yaml.SequenceStartEvent):
            return values
        pairs = zip(values[::2], values[1::2], strict=True)
        table = {key: value for key, value in pairs if isinstance(key, str)}
        merged = table.pop("<<", None)
        return merged | table if isinstance(merged, dict) else table

    def _alias(self, event: Any) -> object:
        self._aliases += 1
        if self._aliases > limits.YAML_ALIASES:
            raise UsageError(
                f"It has more than {limits.YAML_ALIASES:,} YAML aliases.",
                "Keep only the interactions that you need.",
            )
        if event.anchor not in self._anchors:
            raise UsageError(
                f"The alias on line {event.start_mark.line + 1} refers to no earlier value.",
                "Correct it, or record it again.",
            )
        return self._anchors[event.anchor]
