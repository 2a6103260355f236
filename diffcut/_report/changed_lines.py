"""Which of the changed lines the replays ran, and what it would take to run the others."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._model.records import Coverage, Missed, Untold
from diffcut._report import document as doc
from diffcut._report import ranges
from diffcut._report.document import Code, Line
from diffcut._report.matrix import gather

_MOST_RANGES = 50
_MOST_FUNCTIONS = 5
_MOST_FILES = 5
_ALL = {
    (False, False): "It is",
    (False, True): "They are",
    (True, False): "The other is",
    (True, True): "The others are",
}
"""By whether any line ran, and whether several did not."""


def lines_run(coverage: Coverage) -> Line:
    """The share that ran, and the files of which that is not known."""
    sentences: list[Line] = []
    if coverage.changed or not coverage.untold:
        sentences.append((_share(coverage.ran, coverage.changed),))
    by_file = Counter(each.path for each in coverage.missed for _ in each.lines)
    for path, lines in by_file.most_common(1):
        if 2 * lines > by_file.total():
            which = "the others" if coverage.ran else "them"
            lead = (
                f"Most of {which} are"
                if by_file.total() > lines
                else _ALL[bool(coverage.ran), lines > 1]
            )
            sentences.append((f"{lead} in ", Code(path), "."))
    if coverage.untold:
        files = doc.names((each.path for each in coverage.untold), 3)
        sentences.append(("diffcut cannot tell which changed lines of ", *files, " ran."))
    return doc.join(" ", sentences)


def lines_missed(coverage: Coverage) -> doc.Collapsed:
    """The files with the most such lines come first."""
    files = sorted(coverage.missed, key=lambda each: -len(each.lines))
    listed: list[doc.Block] = []
    for each in files:
        listed.append(doc.Paragraph(_missed(each)))
        numbered = (f"{n:>5}  {text}" for n, text in zip(each.lines, each.texts, strict=False))
        listed += [doc.Listing("\n".join(numbered))] * bool(each.texts)
    brief: list[doc.Block] = [doc.Bullets([*map(_missed, files[:_MOST_FILES])])]
    brief += [doc.left_out(count(len(files) - _MOST_FILES, "more file"))] * (
        len(files) > _MOST_FILES
    )
    rest = [*_remarks(coverage)]
    lines = count(sum(len(each.lines) for each in files), "changed line")
    title = f"{lines} that did not run" if files else "Changes that could not be traced"
    return doc.Collapsed(title, [*rest, *listed], [*brief, *rest])


def _remarks(coverage: Coverage) -> Iterator[doc.Block]:
    if coverage.missed:
        yield doc.Paragraph(_next_step(coverage))
    if coverage.untold:
        yield doc.Paragraph(("Why some files could not be traced:",))
        by_reason = gather(coverage.untold, lambda each: each.reason)
        yield doc.Bullets([*map(_untold, by_reason)])
    if lines := coverage.on_import:
        what = f"{count(lines, 'changed line')} that {'runs' if lines == 1 else 'run'} on import"
        why = "diffcut cannot tell whether the replays depend on such lines."
        yield doc.Paragraph((f"Not counted: {what}, as a constant does. {why}",))
    if coverage.other_files and not coverage.changed:
        files = doc.names(coverage.other_files, 5)
        yield doc.Paragraph(("Changed, but with no code to trace: ", *files, "."))


def _share(ran: int, changed: int) -> str:
    if not changed:
        return "No changed line lies in code that a replay could be seen to run."
    if changed == 1:
        return f"The replays {'ran' if ran else 'did not run'} the one changed line."
    if ran == changed:
        return f"The replays ran {'both' if changed == 2 else f'all {changed:,}'} changed lines."
    return f"The replays ran {f'{ran:,}' if ran else 'none'} of the {changed:,} changed lines."


def _missed(missed: Missed) -> Line:
    noun = "line" if len(missed.lines) == 1 else "lines"
    lines = f"{noun} {ranges.numbers(missed.lines, 'line', most=_MOST_RANGES)}"
    return (Code(missed.path), f": removed {lines}" if missed.removed else f": {lines}")


def _untold(files: Sequence[Untold]) -> Line:
    return (*doc.names((each.path for each in files), 3), f": {files[0].reason}")


def _next_step(coverage: Coverage) -> Line:
    """A replay may well enter such a function, and take another way through it."""
    names = doc.names(coverage.functions, _MOST_FUNCTIONS)
    place = ("These lines are in ", *names, ". ") if names else ()
    step = "To test them takes a stream or a probe that leads there. "
    how = Code("diffcut new"), " writes a probe to edit, and ", Code("diffcut verify --probe FILE")
    return (*place, step, *how, " runs it.")
