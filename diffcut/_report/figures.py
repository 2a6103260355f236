"""A sweep of many streams, summed up in a table."""

from collections.abc import Callable, Iterator, Sequence

from diffcut._model.result import Result
from diffcut._model.words import count
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.summary import Summary, summarise
from diffcut._report.text import clip

_KEY = (
    "The figures are of inner cuts, k=1..n−1. Each column after “settled as the whole run did” "
    "counts among the cuts of the column before it."
)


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
        for line in _findings(each)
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


def _findings(summary: Summary) -> Iterator[Line]:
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
