"""How far a run went: the faults that it tried, and those that it did not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._cases.wire_forms import spellings_for
from diffcut._common.words import clip, count, either
from diffcut._judge.conclusion import Conclusion
from diffcut._judge.results import Result
from diffcut._model.endings import ENDINGS
from diffcut._model.records import AS_RECORDED, CUT_KINDS, EditKind, Row
from diffcut._model.transport_traits import TransportTraits
from diffcut._report import document as doc
from diffcut._report.document import Code, Line

_KINDS = {
    "bytes": "the {} stops in the middle of an event",
    "splits": "the whole {} arrives in two reads",
}
_LEAK = "That may be a leak. A probe that leaves its client open would show it."
_RESPELLED = "the same events are written in other valid ways"
_RESENT = "the body is sent in other ways"
_EDITS: dict[EditKind, tuple[str, str]] = {
    "variant": ("variant", "the stream has something that real servers send"),
    "answer": ("other answer", "a request gets an error, or reconnections bring little"),
    "edit": ("mechanical edit", "a field or an event is null, missing, added or moved"),
}


def tried(results: Sequence[Result]) -> list[doc.Block]:
    faults: list[tuple[str, Row]] = []
    for result in results:
        bodies = {sent.stream for sent in result.streams if sent.file}
        rows = (row for row in result.rows if not row.edit_kind)
        faults += [(_fault(row, result.probe.traits, row.stream in bodies), row) for row in rows]
    totals = Counter(fault for fault, _ in sorted(faults, key=lambda pair: _order(pair[1])))
    for fault in filter(totals.get, (_RESPELLED, _RESENT)):
        names = dict.fromkeys(row.spelling for own, row in faults if own == fault)
        totals[f"{fault} ({clip(', '.join(names), 300)})"] = totals.pop(fault)
    lines = [(f"{count(number, 'cut')}: {text}.",) for text, number in totals.items() if number]
    for kind, (noun, text) in _EDITS.items():
        if number := sum(result.plan.edits.get(kind, 0) for result in results):
            failing = sum(result.plan.edits_failing for result in results) * (kind == "edit")
            both = f" Both builds fail on {failing:,} of them." * bool(failing)
            lines.append((f"{count(number, noun)}: {text}.{both}",))
    return [doc.Paragraph(("Tried:",)), doc.Bullets(lines)] if lines else []


def _fault(row: Row, transport: TransportTraits, is_body: bool) -> str:
    is_plain = row.spelling == AS_RECORDED
    if row.cuts != "splits" and is_body:
        return transport.clause(row.ending) if is_plain else _RESENT
    if row.cuts != "events":
        return _KINDS[row.cuts].format(transport.noun)
    return f"after a whole event, {transport.clause(row.ending)}" if is_plain else _RESPELLED


def _order(row: Row) -> tuple[int, int]:
    return CUT_KINDS.index(row.cuts), [*ENDINGS].index(row.ending)


def untried(results: Sequence[Result], *more: Line) -> list[doc.Block]:
    """What was planned and not done, followed by `more`."""
    lines: list[Line] = []
    for text in dict.fromkeys(text for result in results for text in result.plan.untried):
        whose = [each.probe.name for each in results if text in each.plan.untried]
        only_with = (" (with ", *doc.names(whose, 4), ")") if len(whose) < len(results) else ()
        lines.append((clip(text, 300), *only_with, "."))
    if cuts := sum(max(result.plan.size - len(result.rows), 0) for result in results):
        is_sample = all(result.plan.sampled and result.plan.complete for result in results)
        lines.append((count(cuts, "more cut") + ", as this run took a sample" * is_sample + ".",))
    lines += more
    if len(lines) > 1:
        return [doc.Paragraph(("Not tried:",)), doc.Bullets(lines)]
    return [doc.Paragraph(("Not tried: ", *line)) for line in lines]


def unasked(result: Result) -> Iterator[Line]:
    """The faults that a `compare` could have been asked to try."""
    wire, transport = result.probe.wire, result.probe.traits
    are_bodies = {bool(sent.file) for sent in result.streams}
    named = set(result.plan.untried_names)
    endings = named | {row.ending for row in result.rows if row.cuts != "splits"}
    faults = [
        transport.clause(name)
        for name in transport.ending_names
        if name not in endings and (wire or ENDINGS[name].in_process)
        if are_bodies != {True} or not ENDINGS[name].extra
    ]
    if wire:
        kinds = {row.cuts for row in result.rows}
        faults += [
            text.format(transport.noun) for kind, text in _KINDS.items() if kind not in kinds
        ]
        spellings = named | {row.spelling for row in result.rows}
        if others := [it for it in spellings_for(transport, are_bodies) if it not in spellings]:
            faults.append(
                f"{_RESENT if are_bodies == {True} else _RESPELLED} ({', '.join(others)})"
            )
    faults += ["the server says something else"] * (not result.plan.edits)
    if faults:
        what = f"what happens when {either(faults, most=len(faults))}. "
        yield (what, Code("diffcut verify"), " searches these too.")


def unchecked(conclusion: Conclusion) -> Iterator[doc.Block]:
    if cuts := conclusion.doubts.unjudged:
        why = "as when the probe shows no content"
        text = f"At {count(cuts, 'cut')} the answer could not be checked, {why}."
        yield doc.Paragraph((f"{text} A loss there could go unseen.",))
    if probes := [each.probe.name for each in conclusion.results if _may_hide_a_leak(each)]:
        text = (
            ", a response that the caller gave up on was closed only along with the whole client."
        )
        yield doc.Paragraph(("With ", *doc.names(probes, 4), text, f" {_LEAK}"))


def _may_hide_a_leak(result: Result) -> bool:
    return any(it.unclosed == "with-client" for row in result.rows for _, it in row.outcomes())
