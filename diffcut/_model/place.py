"""Where a byte offset lies among a stream's events."""

from typing import Literal, TypeAlias

from msgspec import Struct

Relation: TypeAlias = Literal["start", "before", "in", "after", "unterminated"]
Part: TypeAlias = Literal[
    "bom",
    "line-end",
    "character",
    "data",
    "name",
    "id",
    "field",
    "comment",
    "empty-block",
    "blank-line",
    "end-of-line",
    "prelude",
    "headers",
    "checksum",
    "ping",
    "frame-header",
    "fragments",
]

SPECIAL_PARTS: dict[Part, str] = {
    "bom": "inside-the-bom",
    "line-end": "between-cr-and-lf",
    "character": "inside-a-utf-8-character",
}
"""Where a reader that copes with other splits may still go wrong, and its words in an id."""

PARTS: dict[Part, str] = {
    "bom": "inside the BOM",
    "line-end": "between CR and LF",
    "character": "inside a UTF-8 character",
    "data": "inside {its} data",
    "name": "inside {its} name",
    "id": "inside {its} id",
    "field": "inside a field",
    "comment": "inside a comment",
    "empty-block": "inside a block with no data",
    "blank-line": "before {its} blank line",
    "end-of-line": "before {its} line ends",
    "prelude": "inside {its} prelude",
    "headers": "inside {its} headers",
    "checksum": "inside {its} checksum",
    "ping": "inside a ping",
    "frame-header": "inside a frame's header",
    "fragments": "between {its} fragments",
}
_RELATIONS: dict[Relation, str] = {
    "start": "",
    "before": "before {events}",
    "in": "{events}",
    "after": "after {events}",
    "unterminated": "the unterminated last event",
}


class Place(Struct, frozen=True, gc=False, omit_defaults=True):
    """Where a byte offset lies, such as `in` event 3, with the part `data`."""

    relation: Relation
    event: int = 0
    """Counted from 1. It is 0 where the relation needs none."""
    part: Part | None = None

    def __str__(self) -> str:
        return self.describe(f"event {self.event}", "its")

    def describe(self, events: str, its: str) -> str:
        """For this place in one event or in several, as in "events 2–3, inside their data"."""
        words = _RELATIONS[self.relation], PARTS[self.part] if self.part else ""
        return ", ".join(filter(None, words)).format(events=events, its=its) or "start"
