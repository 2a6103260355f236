"""What a report says of the change's own tests. They are the author's, so they stand apart."""

from collections.abc import Iterator, Sequence
from typing import get_args

from diffcut._common.words import clip, count
from diffcut._model.own_tests import OwnTest, OwnTests, TestChange
from diffcut._report import document as doc
from diffcut._report.document import Code, Line, Tone, Toned
from diffcut._report.matrix import gather

_WORDS: dict[TestChange, tuple[str, str, Tone]] = {
    "now-fails": (
        "passes without the change and fails with it",
        "pass without the change and fail with it",
        "bad",
    ),
    "now-passes": (
        "fails without the change and passes with it",
        "fail without the change and pass with it",
        "good",
    ),
    "needs-new-code": (
        "passes, but needs the change's own names, wording or private state",
        "pass, but need the change's own names, wording or private state",
        "plain",
    ),
    "flaky": ("gives no steady result", "give no steady result", "doubt"),
    "always-fails": ("fails on both builds", "fail on both builds", "doubt"),
    "always-passes": ("passes without the change too", "pass without the change too", "plain"),
}
"""For one test, and for several."""
_CELLS: dict[TestChange, tuple[str, str]] = {
    "now-fails": ("passes", "fails"),
    "now-passes": ("fails", "passes"),
    "needs-new-code": ("needs the new code", "passes"),
    "flaky": ("varies", "varies"),
    "always-fails": ("fails", "fails"),
    "always-passes": ("passes", "passes"),
}
_FAILURE_LENGTH = 200


def in_headline(tests: OwnTests | None) -> tuple[str, Tone] | None:
    """Only a difference between the builds belongs there."""
    for change in ("now-fails", "now-passes"):
        if found := tests.that(change) if tests else ():
            words = _WORDS[change][len(found) > 1]
            return (
                f"{len(found):,} of its own tests {words}.",
                "bad" if change == "now-fails" else "doubt",
            )
    return None


def summary(tests: OwnTests | None) -> Iterator[doc.Paragraph]:
    if tests is None:
        return
    if not tests.cases:
        why = tests.problem or "None of them ran on both builds."
        yield doc.Paragraph((f"The change's own tests gave no result. {why}",))
        return
    shown = _telling(tests) or tests.cases
    line: Line = (f"The change's own tests ({tests.runner}):",)
    for change in get_args(TestChange):
        if number := sum(each.change == change for each in shown):
            one, several, tone = _WORDS[change]
            line += (" ", Toned(f"{number:,} {several if number > 1 else one}.", tone))
    if all(each.change == "always-passes" for each in shown):
        line += (f" {_why_no_difference(tests)}",)
    line += (f" {count(tests.skipped, 'more test')} did not run on both.",) * bool(tests.skipped)
    yield doc.Paragraph((*line, f" {tests.problem}".rstrip()))


def _why_no_difference(tests: OwnTests) -> str:
    if tests.loads_change:
        return "So none of them tests the change."
    if tests.loads_change is None:
        return "It is not known whether they load what the change edits."
    return "They load no file that the change edits, and may use another copy of the package."


def details(tests: OwnTests | None) -> Iterator[doc.Collapsed]:
    if not (tests and tests.cases):
        return
    shown = sorted(_telling(tests), key=lambda each: get_args(TestChange).index(each.change))
    alike = gather(shown, lambda each: (_function(each), each.change))
    about = (
        "These are in the test files that the change adds or edits. They ran on commit ",
        Code(tests.start[:7]),
        ", from which the change starts, and on the change. Each that differs was repeated.",
    )
    blocks: list[doc.Block] = [doc.Paragraph(about)]
    blocks.append(doc.Table([("test",), ("before",), ("after",)], [*map(_row, alike)]))
    if old := len(tests.cases) - len(shown):
        failing = sum(not it.is_new for it in tests.that("always-fails"))
        text = (
            f"Those files also have {count(old, 'older test')}. Both builds pass {old - failing:,}"
        )
        blocks.append(doc.Paragraph((text, f" and fail {failing:,}" * bool(failing), ".")))
    yield doc.Collapsed("The change's own tests, before and after", blocks)


def _telling(tests: OwnTests) -> list[OwnTest]:
    return [each for each in tests.cases if each.is_new or not each.change.startswith("always")]


def _function(test: OwnTest) -> str:
    """Without the parameters that pytest adds."""
    return test.id.partition("[")[0] if test.id.endswith("]") else test.id


def _row(alike: Sequence[OwnTest]) -> doc.TableRow:
    test, others = alike[0], len(alike) - 1
    name = Code(test.id), f" and {count(others, 'more case')}" * bool(others)
    cells: list[Line] = [(each,) for each in _CELLS[test.change]]
    if test.failure:
        side = int(test.change in ("now-fails", "always-fails"))
        cells[side] += (": ", Code(clip(" ".join(test.failure.split()), _FAILURE_LENGTH)))
    return doc.TableRow([name, *cells])
