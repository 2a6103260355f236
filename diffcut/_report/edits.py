"""An edit as a reader sees it: the event before and after, or the answer that takes its place."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest

from diffcut._common.values import compact, shared_text
from diffcut._common.words import count
from diffcut._judge.results import Result
from diffcut._model.records import AS_RECORDED, Row, Sent
from diffcut._report import document as doc
from diffcut._report.document import Line, with_code
from diffcut._streams import framings

_MOST_EVENTS = 3
_LONGEST_START, _CONTEXT = 300, 80
_MOST_NAMED = 2
_ILLEGAL = "diffcut made this edit mechanically, and a real server may never send it."


def sent_for(result: Result, row: Row, spelling: str = "") -> Sent | None:
    wanted = row.stream, spelling or row.spelling
    return next((it for it in result.streams if (it.stream, it.spelling) == wanted), None)


def shown(result: Result, row: Row) -> Iterator[doc.Block]:
    edited, recorded = sent_for(result, row), sent_for(result, row, AS_RECORDED)
    if not (edited and edited.edit and recorded):
        return
    if (refusal := edited.edit.refusal) and refusal.body:
        yield doc.Paragraph(("That answer is:",))
        yield doc.Listing(refusal.body.decode(errors="replace"))
    elif row.has_edited_events:
        reason = edited.edit.reason or _ILLEGAL
        yield doc.Paragraph(with_code(f"{reason} The edit is:"))
        parts = ([f"Content-Type: {it.content_type}", *_events(it)] for it in (recorded, edited))
        yield doc.Listing("\n".join(_difference(*parts)), "diff")


def others(result: Result, rows: Sequence[Row], example: Row) -> Line:
    """Only a few edits with one cause have rows, so they are not counted."""
    rows = [row for row in rows if row.spelling != example.spelling]
    found = (it.edit.words for row in rows if (it := sent_for(result, row)) and it.edit)
    words = [*dict.fromkeys(found)]
    clauses = [f"when {each}" for each in words[:_MOST_NAMED]]
    clauses += ["with other edits"] * (len(words) > _MOST_NAMED)
    return with_code(f"It also shows {', and '.join(clauses)}.") if words else ()


def _events(sent: Sent) -> list[str]:
    framing = framings.framing_of(sent.content_type) or "sse"
    events = framings.read(framing, sent.body).events
    if framing == "eventstream":
        return [compact(event.payload) for event in events]
    parts = (sent.body[start:end] for start, end in pairwise([0, *(it.end for it in events)]))
    texts = (framings.as_text(sent.content_type, it).decode(errors="replace") for it in parts)
    return [text.replace("\r", "").rstrip("\n") for text in texts]


def _difference(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Of the first events that differ, the lines that do."""
    pairs: list[tuple[str, str]] = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            pairs += zip_longest(old[start:end], new[new_start:new_end], fillvalue="")
    for before, after in pairs[:_MOST_EVENTS]:
        was, now = (text.split("\n") * bool(text) for text in (before, after))
        gone, added = [it for it in was if it not in now], [it for it in now if it not in was]
        # A report has no room for a very long line, and the edit may be at its end.
        same = shared_text(gone[0], added[0]) if gone and added else 0
        skipped = (same - _CONTEXT) * (same > _LONGEST_START)
        for sign, lines in (("-", gone), ("+", added)):
            shown = (f"…{it[skipped:]}" if skipped else it or "(a blank line)" for it in lines)
            yield from (f"{sign} {line}" for line in shown)
    if more := len(pairs[_MOST_EVENTS:]):
        yield f"  and {count(more, 'more event')}"
