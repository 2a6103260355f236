"""An edit as a reader sees it: the event before and after, or the answer that takes its place."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from diffcut._common.values import compact, shared_text
from diffcut._common.words import count
from diffcut._judge.results import Result
from diffcut._model.records import AS_RECORDED, Row, Sent
from diffcut._report import document as doc
from diffcut._report.document import Line, with_code
from diffcut._streams import framings

_MOST_LINES = 3
_LONGEST_START = 300
_MOST_NAMED = 2
_ILLEGAL = "diffcut made this edit mechanically, and a real server may never send it."


def sent_for(result: Result, row: Row, spelling: str = "") -> Sent | None:
    wanted = row.stream, spelling or row.spelling
    return next((it for it in result.streams if (it.stream, it.spelling) == wanted), None)


def shown(result: Result, row: Row) -> Iterator[doc.Block]:
    edited, recorded = sent_for(result, row), sent_for(result, row, AS_RECORDED)
    if not (edited and edited.edit and recorded):
        return
    if refusal := edited.edit.refusal:
        yield doc.Paragraph(("That answer is:",))
        yield doc.Listing(refusal.body.decode(errors="replace"))
    elif row.has_edited_events:
        reason = edited.edit.reason or _ILLEGAL
        yield doc.Paragraph(with_code(f"{reason} The edit is:"))
        yield doc.Listing("\n".join(_difference(_lines(recorded), _lines(edited))), "diff")


def others(result: Result, rows: Sequence[Row]) -> Line:
    """Only a few edits with one cause have rows, so they are not counted."""
    found = (it.edit.words for row in rows if (it := sent_for(result, row)) and it.edit)
    words = [*dict.fromkeys(found)]
    clauses = [f"when {each}" for each in words[:_MOST_NAMED]]
    clauses += ["with other edits"] * (len(words) > _MOST_NAMED)
    return with_code(f"It also shows {', and '.join(clauses)}.") if words else ()


def _lines(sent: Sent) -> list[str]:
    framing = framings.framing_of(sent.content_type)
    if framing == "eventstream":
        return [compact(event.payload) for event in framings.read(framing, sent.body).events]
    lines = framings.as_text(sent.content_type, sent.body).splitlines()
    return [line.decode(errors="replace") for line in lines]


def _difference(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    # Without its guess at junk, the matcher takes quadratic time over the blank lines of SSE.
    changes = [it for it in SequenceMatcher(None, old, new).get_opcodes() if it[0] != "equal"]
    left = _MOST_LINES
    for number, (_, start, end, new_start, new_end) in enumerate(changes):
        gone, added = [*filter(None, old[start:end])], [*filter(None, new[new_start:new_end])]
        if left <= 0:
            yield f"  and changes in {count(len(changes) - number, 'more place')}"
            return
        # A format has no room for a very long line, and the edit may be at its end.
        same = shared_text(gone[0], added[0]) if gone and added else 0
        skipped = max(same - _LONGEST_START // 4, 0) * (same > _LONGEST_START)
        for sign, lines in (("-", gone), ("+", added)):
            shortened = [f"…{it[skipped:]}" if skipped else it for it in lines[:1]] + lines[1:]
            yield from (f"{sign} {line}" for line in shortened[: 2 * _MOST_LINES])
            yield from [f"{sign} …"] * (len(lines) > 2 * _MOST_LINES)
        if not (gone or added):
            yield f"{'+' if new_end > new_start else '-'} (a blank line)"
        left -= max(len(gone), len(added), 2)
