"""A sweep of many streams, summed up in a table."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from diffcut._common.values import Json, is_listed, same
from diffcut._common.words import clip, count
from diffcut._judge.cut_status import controls
from diffcut._judge.results import Result
from diffcut._model.records import CutKind, Ending, Outcome, Row
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.excerpts import by_identity, label, show
from diffcut._report.matrix import gather

_KEY = (
    "The figures are of inner cuts, which send at least one event and not all. A call has settled "
    "as the whole run did if it returned the same value. Each later column counts among the cuts "
    "of the column before it."
)


@dataclass(frozen=True)
class Summary:
    """One spelling, kind of cut and ending. From `threw` on, all figures are of inner cuts."""

    spelling: str
    cuts: CutKind
    ending: Ending
    streams: int
    """Those with an inner cut."""
    streams_without_inner_cut: int
    inner_cuts: int
    """k = 1..n−1."""
    outer_cuts: int
    """k = 0 and k = n."""
    threw: int
    no_answer: int
    """Not measured, killed or crashed without an error, or with no control to hold them against."""
    settled_as_whole: int
    """No error, and the control's settled value."""
    lost_content: int
    """Of those, with content unlike the control's."""
    no_terminal_event: int | None
    """Of those, with no terminal item delivered at all. None if the probe names no such item."""
    losing_streams: tuple[tuple[str, int], ...]
    """Each stream with its cuts that lost content, the worst first."""
    last_items: tuple[tuple[str | None, int], ...]
    """The last item delivered at a silent cut, the commonest first. None where there was none."""


_Cut = tuple[Row, Outcome]


def summarise(sweep: Result) -> list[Summary]:
    whole = controls(sweep, "build")
    cuts = [(row, row.build) for row in sweep.rows if row.build and not row.edit_kind]
    groups = gather(cuts, lambda cut: (cut[0].spelling, cut[0].cuts, cut[0].ending))
    return [_summary(group, whole, sweep.probe.terminal) for group in groups]


def _summary(cuts: list[_Cut], whole: Mapping[str, Outcome], terminal: Sequence[Json]) -> Summary:
    equal = by_identity(same)
    ended = by_identity(lambda items: any(is_listed(item, terminal) for item in items))
    inner = [(row, run) for row, run in cuts if 0 < row.k < row.of]
    quiet = [(row, run) for row, run in inner if run.error is None]
    answered = [(row, run) for row, run in quiet if row.stream in whole and _settled(run)]
    alike = [(row, run) for row, run in answered if equal(run.settled, whole[row.stream].settled)]
    lost = [(row, run) for row, run in alike if not equal(run.content, whole[row.stream].content)]
    first = cuts[0][0]
    return Summary(
        spelling=first.spelling,
        cuts=first.cuts,
        ending=first.ending,
        streams=len({row.stream for row, _ in inner}),
        streams_without_inner_cut=len({row.stream for row, _ in cuts if row.of < 2}),
        inner_cuts=len(inner),
        outer_cuts=len(cuts) - len(inner),
        threw=len(inner) - len(quiet),
        no_answer=len(quiet) - len(answered),
        settled_as_whole=len(alike),
        lost_content=len(lost),
        no_terminal_event=sum(not ended(run.delivered) for _, run in lost) if terminal else None,
        losing_streams=tuple(Counter(row.stream for row, _ in lost).most_common()),
        last_items=_last_items([run for _, run in inner if run.verdict == "silent"]),
    )


def _settled(outcome: Outcome) -> bool:
    """A replay that never returned has no settled value, although the field then reads null."""
    killed = outcome.verdict == "unjudged" and outcome.reason is not None
    return not killed and outcome.verdict not in ("unmeasured", "crashed", "hung")


def _last_items(outcomes: Sequence[Outcome]) -> tuple[tuple[str | None, int], ...]:
    name: Callable[[Json], str] = by_identity(_label)
    items = (name(outcome.delivered[-1]) if outcome.delivered else None for outcome in outcomes)
    return tuple(Counter(items).most_common())


def _label(item: Json) -> str:
    return item if isinstance(item, str) else label(item) or show(item).text


def figures(sweep: Result) -> list[doc.Block]:
    if len({row.stream for row in sweep.rows}) < 2 or not (summaries := summarise(sweep)):
        return []
    is_needed = {
        "spelling": len({each.spelling for each in summaries}) > 1,
        "kind": any(each.cuts != "events" for each in summaries),
        "no answer": any(each.no_answer for each in summaries),
        "no terminal event": bool(sweep.probe.terminal),
    }
    rows: list[doc.TableRow] = []
    lines: list[Line] = []
    for each in summaries:
        cells = {title: text for title, text in _cells(each).items() if is_needed.get(title, True)}
        rows.append(doc.TableRow([(text,) for text in cells.values()]))
        name = ", ".join(cells[title] for title in ("spelling", "kind", "ending") if title in cells)
        if each.losing_streams:
            lead = "the streams with the most cuts that lost content are "
            lines.append((name, ": ", lead, *_ranking(each.losing_streams)))
        if each.last_items:
            lead = "the last item delivered at a silent cut was "
            lines.append((name, ": ", lead, *_ranking(each.last_items)))
    header = [(title,) for title in cells]
    return [doc.Table(header, rows), doc.Paragraph((_KEY,)), doc.Bullets(lines)]


def _cells(it: Summary) -> dict[str, str]:
    """By the title of each column."""
    losing = count(len(it.losing_streams), "stream")
    return {
        "spelling": it.spelling,
        "kind": it.cuts,
        "ending": it.ending,
        "streams": _and(it.streams, it.streams_without_inner_cut, "with no inner cut"),
        "inner cuts": _and(it.inner_cuts, it.outer_cuts, "at k=0 or n"),
        "threw": f"{it.threw:,}",
        "no answer": f"{it.no_answer:,}",
        "settled as the whole run did": f"{it.settled_as_whole:,}",
        "lost content": f"{it.lost_content:,} in {losing}" if it.lost_content else "0",
        "no terminal event": f"{it.no_terminal_event or 0:,}",
    }


def _and(number: int, more: int, what: str) -> str:
    return f"{number:,} (+{more:,} {what})" if more else f"{number:,}"


def _ranking(counts: Sequence[tuple[str | None, int]]) -> Line:
    lines: list[Line] = [
        ("none" if name is None else Code(clip(name, 60)), f" ({number:,})")
        for name, number in counts
    ]
    return doc.some(lines, 5)
