"""How far a run went: the faults that it tried, those that it did not, and the lines that ran."""

from collections.abc import Iterator, Sequence

from diffcut._model.result import AS_RECORDED, Coverage, Result, is_unmeasured
from diffcut._model.words import count, either
from diffcut._report import document as doc
from diffcut._report import ranges
from diffcut._report.document import Code, Line
from diffcut._report.text import clip
from diffcut._scenario.endings import ENDINGS
from diffcut._streams.spellings import SPELLINGS

_KINDS = {
    "bytes": "the response stops in the middle of an event",
    "splits": "the whole response arrives in two reads",
}
_RESPELLED = "the same events are written in other legal ways"


def tried(results: Sequence[Result]) -> list[doc.Block]:
    rows = [row for result in results for row in result.rows]
    stops = [row for row in rows if row.cuts == "events" and row.spelling == AS_RECORDED]
    groups = {
        f"after a whole event, {traits.clause}": [row for row in stops if row.ending == name]
        for name, traits in ENDINGS.items()
    }
    groups |= {text: [row for row in rows if row.cuts == kind] for kind, text in _KINDS.items()}
    spelled = [row for row in rows if row.cuts == "events" and row.spelling != AS_RECORDED]
    names = clip(", ".join(dict.fromkeys(row.spelling for row in spelled)), 300)
    groups[f"{_RESPELLED} ({names})"] = spelled
    lines = [(f"{count(len(own), 'cut')}: {text}.",) for text, own in groups.items() if own]
    return [doc.Paragraph(("Tried:",)), doc.Bullets(lines)] if lines else []


def untried(results: Sequence[Result], *, all_faults: bool) -> list[doc.Block]:
    """What was asked for and not done. With `all_faults`, also what nobody asked for."""
    texts = dict.fromkeys(text for result in results for text in result.plan.untried)
    lines: list[Line] = []
    for text in texts:
        whose = [(Code(r.probe.name),) for r in results if text in r.plan.untried]
        some = (" (with ", *doc.some(whose, 4), ")") if len(whose) < len(results) else ()
        lines.append((clip(text, 300), *some, "."))
    if all_faults:
        lines += _unasked(results[0])
    lines += _left_out(results)
    if len(lines) > 1:
        return [doc.Paragraph(("Not tried:",)), doc.Bullets(lines)]
    return [doc.Paragraph(("Not tried: ", *line)) for line in lines]


def unchecked(results: Sequence[Result]) -> Iterator[doc.Block]:
    """Cuts that read as fine, although too little was seen of them to say so."""
    rows = [row for result in results for row in result.rows]
    blind = sum(
        all(
            each.verdict == "unjudged" and not each.weak
            for side, each in row.outcomes()
            if side != "release"
        )
        # A caller that has stopped, or a client that has left, has nothing more to be told.
        for row in rows
        if row.change in (None, "unchanged") and not row.traits.counts_items
    )
    if blind:
        why = "there was nothing to hold the call to, such as content from the probe"
        yield doc.Paragraph((f"At {count(blind, 'cut')}, {why}, so a loss could go unseen.",))
    if partly := sum(
        row.change not in (None, "unmeasured") and any(is_unmeasured(o) for _, o in row.outcomes())
        for row in rows
    ):
        yield doc.Paragraph(
            (f"At {count(partly, 'cut')}, the latest release could not be measured.",)
        )


def lines_run(coverage: Coverage) -> Line:
    """Such as "The replays ran 16 of the 18 changed lines."."""
    changed, ran = coverage.changed, coverage.ran
    if changed:
        share = "none of" if not ran else "all" if ran == changed else f"{ran:,} of"
        lines = f"{share} the {changed:,} changed lines".replace("all the", "all")
        text = (
            f"The replays ran {lines}."
            if changed > 1
            else f"The replays {'ran' if ran else 'did not run'} the one changed line."
        )
    else:
        text = (
            "" if coverage.untold else "No line inside a function differs between the two builds."
        )
    if coverage.untold:
        files = doc.some([(Code(each.path),) for each in coverage.untold], 3)
        why = either(each.reason.rstrip(".") for each in coverage.untold)
        return doc.join(
            " ",
            [
                (text,) if text else (),
                ("It cannot be told which changed lines of ", *files, f" ran: {why}."),
            ],
        )
    return (text,)


def lines_missed(coverage: Coverage) -> Iterator[doc.Block]:
    if coverage.missed:
        yield doc.Paragraph(("These changed lines did not run, so nothing here speaks for them:",))
        yield doc.Bullets(
            [
                (
                    Code(each.path),
                    f": {ranges.numbers(each.lines, 'line', most=20)}",
                    " (removed lines)" * each.removed,
                )
                for each in coverage.missed
            ]
        )
    if coverage.functions:
        names = doc.some([(Code(name),) for name in coverage.functions], 12)
        yield doc.Paragraph(("To run them, a probe and its stream have to reach ", *names, "."))
    if coverage.on_import:
        more = count(coverage.on_import, "changed line")
        why = (
            "such as imports and constants. diffcut cannot tell whether the replays depend on them"
        )
        yield doc.Paragraph((f"Not counted: {more} that run when a file is imported, {why}.",))
    if coverage.other_files and not coverage.changed:
        files = doc.some([(Code(name),) for name in coverage.other_files], 5)
        yield doc.Paragraph(("These files differ, and hold nothing to run: ", *files, "."))


def _unasked(result: Result) -> Iterator[Line]:
    rows, said = result.rows, " ".join(result.plan.untried)
    done = {row.ending for row in rows if row.cuts != "splits"}
    faults = [
        traits.clause
        for name, traits in ENDINGS.items()
        if name not in done and f"ending {name}" not in said
        if traits.in_process or result.probe.wire
    ]
    if result.probe.wire:
        kinds, spelled = {row.cuts for row in rows}, {row.spelling for row in rows}
        faults += [text for kind, text in _KINDS.items() if kind not in kinds]
        others = [
            name for name in SPELLINGS if name not in spelled and f"spelling {name}" not in said
        ]
        faults += [f"{_RESPELLED} ({', '.join(others)})"] * bool(others)
    if faults:
        yield (
            f"what happens when {either(faults, most=len(faults))}. ",
            Code("--thorough"),
            " and ",
            Code("diffcut verify"),
            " try these.",
        )
    yield ("any other call of the SDK than the probe's, and any other stream.",)


def _left_out(results: Sequence[Result]) -> Iterator[Line]:
    if more := sum(max(result.plan.size - len(result.rows), 0) for result in results):
        is_sample = all(result.plan.sampled and result.plan.complete for result in results)
        why = (
            "which sampling left out, as they lie between cuts that are alike"
            if is_sample
            else "which were not run"
        )
        yield (f"{count(more, 'more cut')}, {why}.",)
