"""A sweep of many streams, summed up in a table."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from diffcut._common.values import Json, is_listed, same
from diffcut._common.words import count
from diffcut._judge.cut_status import controls
from diffcut._judge.results import Result
from diffcut._model.records import CutKind, Ending, Outcome, Row
from diffcut._model.verdicts import Side
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.excerpts import by_identity, label, show
from diffcut._report.grouping import gather
from diffcut._report.text import clip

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


def summarise(result: Result, side: Side) -> list[Summary]:
    whole = controls(result, side)
    cuts = [(row, outcome) for row in result.rows if (outcome := getattr(row, side))]
    groups = gather(cuts, lambda cut: (cut[0].spelling, cut[0].cuts, cut[0].ending))
    return [_summary(group, whole, result.probe.terminal) for group in groups]


def _summary(cuts: list[_Cut], whole: Mapping[str, Outcome], terminal: Sequence[Json]) -> Summary:
    equal = by_identity(same)
    ended = by_identity(lambda items: any(is_listed(item, terminal) for item in items))
    inner = [(row, outcome) for row, outcome in cuts if 0 < row.k < row.of]
    quiet = [(row, outcome) for row, outcome in inner if outcome.error is None]
    answered = [
        (row, outcome) for row, outcome in quiet if row.stream in whole and _settled(outcome)
    ]
    alike = [
        (r, outcome) for r, outcome in answered if equal(outcome.settled, whole[r.stream].settled)
    ]
    lost = [
        (r, outcome) for r, outcome in alike if not equal(outcome.content, whole[r.stream].content)
    ]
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
        no_terminal_event=sum(not ended(cut.delivered) for _, cut in lost) if terminal else None,
        losing_streams=tuple(Counter(row.stream for row, _ in lost).most_common()),
        last_items=_last_items([outcome for _, outcome in inner if outcome.verdict == "silent"]),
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


def figures(result: Result) -> list[doc.Block]:
    if len({row.stream for row in result.rows}) < 2:
        return []
    summaries = summarise(result, "build")
    names = _names(summaries)
    columns = list(_columns(summaries))
    header = [(title,) for title in (*names, *(title for title, _ in columns))]
    rows = [
        doc.TableRow([(name(each),) for name in names.values()] + [(f(each),) for _, f in columns])
        for each in summaries
    ]
    lines = [
        (", ".join(name(each) for name in names.values()), ": ", *line)
        for each in summaries
        for line in _rankings(each)
    ]
    return [doc.Table(header, rows), doc.Paragraph((_KEY,)), doc.Bullets(lines)] if rows else []


def _names(summaries: Sequence[Summary]) -> dict[str, Callable[[Summary], str]]:
    names: dict[str, Callable[[Summary], str]] = {}
    if len({each.spelling for each in summaries}) > 1:
        names["spelling"] = lambda each: each.spelling
    if {each.cuts for each in summaries} != {"events"}:
        names["kind"] = lambda each: each.cuts
    return names | {"ending": lambda each: each.ending}


def _columns(summaries: Sequence[Summary]) -> Iterator[tuple[str, Callable[[Summary], str]]]:
    yield "streams", lambda s: _and(s.streams, s.streams_without_inner_cut, "with no inner cut")
    yield "inner cuts", lambda s: _and(s.inner_cuts, s.outer_cuts, "at k=0 or n")
    yield "threw", lambda s: f"{s.threw:,}"
    if any(each.no_answer for each in summaries):
        yield "no answer", lambda s: f"{s.no_answer:,}"
    yield "settled as the whole run did", lambda s: f"{s.settled_as_whole:,}"
    yield "lost content", _lost
    if any(each.no_terminal_event is not None for each in summaries):
        yield "no terminal event", lambda s: f"{s.no_terminal_event:,}"


def _and(number: int, more: int, what: str) -> str:
    return f"{number:,} (+{more:,} {what})" if more else f"{number:,}"


def _lost(summary: Summary) -> str:
    if not summary.lost_content:
        return "0"
    return f"{summary.lost_content:,} in {count(len(summary.losing_streams), 'stream')}"


def _rankings(summary: Summary) -> Iterator[Line]:
    if summary.losing_streams:
        yield (
            "the streams with the most cuts that lost content are ",
            *_ranking(summary.losing_streams),
        )
    if summary.last_items:
        yield ("the last item delivered at a silent cut was ", *_ranking(summary.last_items))


def _ranking(counts: Sequence[tuple[str | None, int]]) -> Line:
    lines: list[Line] = [
        ("none" if name is None else Code(clip(name, 60)), f" ({number:,})")
        for name, number in counts
    ]
    return doc.some(lines, 5)
