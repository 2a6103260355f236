"""Which of the changed lines the replays ran, and what it would take to run the others."""

from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._model.records import Coverage, Missed, Untold
from diffcut._report import document as doc
from diffcut._report import ranges
from diffcut._report.document import Code, Line
from diffcut._report.matrix import gather

_MOST_RANGES = 50
_MOST_FUNCTIONS = 30


def lines_run(coverage: Coverage) -> Line:
    """The share that ran, and the files of which that is not known."""
    sentences: list[Line] = []
    if coverage.changed or not coverage.untold:
        sentences.append((_share(coverage.ran, coverage.changed),))
    if coverage.untold:
        files = doc.names((each.path for each in coverage.untold), 3)
        sentences.append(("diffcut cannot tell which changed lines of ", *files, " ran."))
    return doc.join(" ", sentences)


def lines_missed(coverage: Coverage) -> Iterator[doc.Block]:
    if coverage.missed:
        yield doc.Paragraph(("These changed lines did not run, so they are untested:",))
        yield doc.Bullets([*map(_missed, coverage.missed)])
    if coverage.missed or coverage.functions:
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
    names = doc.names(coverage.functions, _MOST_FUNCTIONS)
    if not coverage.is_unreached:
        place = ("They lie in ", *names, ". ") if names else ()
        return (*place, "A probe or a stream that reaches them would test them too.")
    step = ("The next step is a probe or a stream that reaches ", *(names or ["these lines"]), ". ")
    how = Code("diffcut new"), " writes a probe to edit, and ", Code("diffcut verify --probe FILE")
    return (*step, *how, " runs it.")
