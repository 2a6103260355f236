"""What one build did over many streams, in figures."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from diffcut._model.result import CutKind, Ending, Outcome, Result, Row, Side
from diffcut._model.values import Json, is_listed, same
from diffcut._report.excerpts import show
from diffcut._report.grouping import gather
from diffcut._report.matrix import controls
from diffcut._report.memo import by_identity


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
    label: Callable[[Json], str] = by_identity(_label)
    items = (label(outcome.delivered[-1]) if outcome.delivered else None for outcome in outcomes)
    return tuple(Counter(items).most_common())


def _label(item: Json) -> str:
    if isinstance(item, dict) and isinstance(item.get("type"), str):
        item = item["type"]
    return item if isinstance(item, str) else show(item).text
