"""What a run comes to. The API, the reports and `repro` read this, and decide nothing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from diffcut._judge.carried import keys_of
from diffcut._judge.contrasts import ERROR_FIELDS, LOG
from diffcut._judge.cut_status import is_unfixed
from diffcut._judge.doubts import Doubts, doubts_of, may_hide_a_problem
from diffcut._judge.edit_findings import cause_of
from diffcut._judge.findings import causes, gravity
from diffcut._judge.symptoms import aspects, gist
from diffcut._model.own_tests import OwnTests
from diffcut._model.records import Coverage, Finding, Row, RunOutcome
from diffcut._model.verdicts import MOVES, NEWS

if TYPE_CHECKING:
    from diffcut._judge.results import Result

_FOUND_SOMETHING, _CANNOT_SAY = 1, 4
_STOPS_RAISING = "stops raising"
_QUIET = ("intact", "reported", "unjudged", "silent", "swallowed")


class Sighting(NamedTuple):
    result: "Result"
    finding: Finding


@dataclass(frozen=True)
class JointFinding:
    """One finding, with every probe that shows it."""

    sightings: Sequence[Sighting]
    unfixed_with: Sequence["Result"]
    """For a fix, the results of other probes in which the same problem remains."""
    is_of_notes: bool
    """Whether only values that the probe notes have changed."""
    is_in_cells: bool
    """Whether a table of its cuts would show it, and not only what else differs there."""
    cause: Hashable = None
    """Equal for findings that show one cause in several ways."""
    related: Sequence["JointFinding"] = ()
    """Further findings that come of the same cause, and so are not counted."""

    @property
    def finding(self) -> Finding:
        return self.sightings[0].finding

    @property
    def result(self) -> "Result":
        return self.sightings[0].result

    @property
    def differs(self) -> bool:
        return any(each.finding.differs for each in self.sightings)


@dataclass(frozen=True)
class Conclusion:
    results: Sequence["Result"]
    coverage: Coverage | None = None
    expect_fix: bool = False
    expect_same: bool = False
    is_search: bool = False
    """A search meets old problems that nobody asked about, and has to know which lines it ran."""
    tests: OwnTests | None = None
    """They are the author's evidence, and so can show a new problem but never a fix."""
    without_replays: RunOutcome | None = "nothing-shipped"
    """The outcome if there is no result. None where the replays could not be made."""

    @property
    def breaks_tests(self) -> bool:
        return bool(self.tests and self.tests.that("now-fails"))

    @cached_property
    def findings(self) -> list[JointFinding]:
        """The gravest first."""
        found = sorted(_joined(self.results), key=lambda each: gravity(each.finding))
        by_cause: dict[Hashable, list[JointFinding]] = defaultdict(list)
        for each in found:
            by_cause[each.cause or id(each)].append(each)
        # Without a new problem among them, each exception that has gone is a fix of its own.
        alike = by_cause.get(_STOPS_RAISING, [])
        if alike and alike[0].finding.change != "regressed":
            by_cause |= {id(each): [each] for each in by_cause.pop(_STOPS_RAISING)}
        joined = (replace(main, related=others) for main, *others in by_cause.values())
        return sorted(joined, key=lambda each: gravity(each.finding))

    @cached_property
    def news(self) -> list[JointFinding]:
        """What the change did. In a sweep, the findings that are not accepted."""
        found = [each for each in self.findings if not each.finding.accepted]
        new = [each for each in found if each.finding.change != "still-broken"]
        # A defect that shows in another way is news only if nothing else accounts for that.
        return new or [each for each in found if each.differs]

    @property
    def known(self) -> list[JointFinding]:
        """The problems that the change left alone. In a sweep, those that are accepted."""
        news = set(map(id, self.news))
        return [each for each in self.findings if id(each) not in news]

    @cached_property
    def doubts(self) -> Doubts:
        return doubts_of(self.results)

    @property
    def sure_cuts(self) -> int:
        return sum(1 for _ in self._rows()) - self.doubts.unsteady - self.doubts.unmeasured

    @cached_property
    def is_in_doubt(self) -> bool:
        """Whether a part of the run failed, and might have shown a problem."""
        return self._has_gaps or (self.is_search and self.outcome is None)

    @cached_property
    def outcome(self) -> RunOutcome | None:
        """None where nothing was found, but a part of the run failed and might have shown it."""
        if self.breaks_tests:
            return "regressed"
        if not self.results:
            return self.without_replays
        found = {"changed" if each.differs else each.change for each in self._own_findings()}
        for name in ("regressed", "fixed", "changed"):
            if name in found:
                return name
        if self.coverage is None or self._has_gaps:
            return None
        return "not-reached" if self.coverage.is_unreached else "no-change"

    @property
    def unfixed_cuts(self) -> int:
        return sum(map(is_unfixed, self._rows()))

    @property
    def fix_confirmed(self) -> bool:
        """What `--expect-fix` asks: something is fixed, and nothing of it is left."""
        if self.is_search:
            return self.outcome == "fixed" and not any(f.remaining for f in self._own_findings())
        return any(row.change == "fixed" for row in self._rows()) and not self.unfixed_cuts

    @property
    def differs(self) -> bool:
        """What `--expect-same` forbids."""
        is_news = self.news or any(row.change in NEWS for row in self._rows())
        by_tests = self.breaks_tests or (self.tests and self.tests.that("now-passes"))
        return bool(is_news or by_tests or self.doubts.streams_with_other_answers)

    @property
    def exit_code(self) -> int:
        if (
            any(map(_fails, self.results))
            or self.breaks_tests
            or (self.expect_same and self.differs)
        ):
            return _FOUND_SOMETHING
        is_untested = not self.results and self.outcome == "not-reached"
        if self.is_in_doubt or (self.expect_same and (self.doubts.unsteady or is_untested)):
            return _CANNOT_SAY
        # One shard cannot know whether another holds the fix; the merged result decides.
        if any(result.plan.shard for result in self.results):
            return int(self.expect_fix and bool(self.unfixed_cuts))
        return int(self.expect_fix and not self.fix_confirmed)

    @cached_property
    def _has_gaps(self) -> bool:
        return any(map(may_hide_a_problem, self.results))

    def _rows(self) -> Iterator[Row]:
        return (row for result in self.results for row in result.rows)

    def _own_findings(self) -> Iterator[Finding]:
        return (finding for result in self.results for finding in result.findings)


def gravest(exit_codes: Iterable[int]) -> int:
    """A problem that was found outweighs a doubt."""
    codes = {0, *exit_codes}
    return _FOUND_SOMETHING if _FOUND_SOMETHING in codes else max(codes)


def _fails(result: "Result") -> bool:
    found = result.findings if result.accept else ()
    accepted = {name for each in found if each.accepted for name in each.rows}
    return any(
        row.id not in accepted
        for row in result.rows
        if row.change == "regressed" or (row.build and row.build.is_defect)
    )


def _joined(results: Sequence["Result"]) -> Iterator[JointFinding]:
    groups: dict[tuple[str, Hashable, object, str | None], list[Sighting]] = defaultdict(list)
    rows = {id(result): {row.id: row for row in result.rows} for result in results}
    for result in results:
        left = {name for finding in result.findings for name in finding.remaining}
        for each in result.findings:
            # What a partial fix leaves belongs to that fix, and is no old problem besides.
            if each.change != "still-broken" or not left.issuperset(each.rows):
                name = _name(each, rows[id(result)][each.example])
                key = result.package.name, name, each.change, each.accepted
                groups[key].append(Sighting(result, each))
    problems = cache(lambda at: causes(results[at], "candidate"))
    for (package, _, change, _), group in groups.items():
        # Where one probe shows that a fix is partial, its table is the one to see.
        group.sort(key=lambda each: not (each.finding.remaining or each.finding.differs))
        result, finding = group[0]
        unfixed = []
        if change == "fixed" and len(group) < len(results):
            mended = causes(result, "baseline", {*finding.rows})
            unfixed = [
                other
                for at, other in enumerate(results)
                if other.package.name == package and all(other is not it.result for it in group)
                if mended & problems(at)
            ]
        example = rows[id(result)][finding.example]
        kinds = [each.kind for each in aspects(example)]
        is_of_notes = change == "changed" and {*kinds} == {"note"} and not example.contrasts
        is_aside = is_of_notes or (kinds and _is_contrast(finding, example))
        is_in_cells = bool(example.edit_kind) or not is_aside
        yield JointFinding(group, unfixed, is_of_notes, is_in_cells, _cause(finding, example))


def _name(finding: Finding, example: Row) -> Hashable:
    """An id names its stream, which has no part in what is sent or printed on every stream."""
    if example.edit_kind:  # Each probe has a plainest edit of its own.
        return cause_of(example)
    if finding.change != "changed" or not example.is_control:
        return finding.id
    is_contrast = _is_contrast(finding, example)
    return finding.id.partition("-changed-")[2] if is_contrast else finding.title


def _is_contrast(finding: Finding, example: Row) -> bool:
    return any(each.field == finding.aspect for each in example.contrasts)


def _cause(finding: Finding, example: Row) -> Hashable:
    """A swallowed exception goes missing under several endings, and at some for the better. A
    wrong value shows on every stream that has it."""
    if example.edit_kind:  # One edit may show in another way to each probe.
        return finding.change, example.spelling.partition("@")[0]
    if finding.change == "changed" and (subject := _subject(finding, example)):
        return finding.aspect, subject
    flaws = (each.flaw for _, each in example.outcomes() if each.flaw and each.flaw.path)
    if finding.change in MOVES and (flaw := next(flaws, None)):
        return finding.change, keys_of(flaw.path)
    is_gone = any(each.kind == _STOPS_RAISING for each in aspects(example))
    ends_quietly = example.candidate and example.candidate.verdict in _QUIET
    is_swallowed = is_gone and ends_quietly and finding.change in MOVES and not example.is_complete
    return _STOPS_RAISING if is_swallowed else None


def _subject(finding: Finding, example: Row) -> Hashable:
    """For a change that shows under many triggers, such as a new header, what it is about."""
    before, after = example.baseline, example.candidate
    assert before and after
    if finding.aspect == "error":
        return before.error and gist(before.error.message)
    if finding.aspect == "connections":
        return "more" if (after.connections or 0) > (before.connections or 0) else "fewer"
    return finding.id.partition("-changed-")[2] * (finding.aspect in (LOG, ERROR_FIELDS, "note"))
