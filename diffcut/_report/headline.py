"""The first line of a report: what the change did, and whatever casts doubt on that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._judge.conclusion import Conclusion, JointFinding
from diffcut._report.document import Headline, Line, Tone, names, with_code
from diffcut._report.finding_sections import in_mid_sentence
from diffcut._report.own_tests import in_headline

_TESTED = 0.1
"""The share of the changed lines below which to find nothing means nothing."""


def of_comparison(conclusion: Conclusion, subject: Line) -> Headline:
    if conclusion.news:
        claim, tone = _changes(conclusion)
    else:
        text, tone = _no_change(conclusion)
        claim = (text,)
    if (shown := in_headline(conclusion.tests)) and (
        conclusion.breaks_tests or not conclusion.news
    ):
        claim, tone = (f"{shown[0]} ", *claim), shown[1]
    return with_doubts(claim, tone, subject, conclusion, found_nothing=not conclusion.news)


def of_sweep(conclusion: Conclusion, subject: Line) -> Headline:
    accepted, weak = conclusion.known, sum(each.finding.weak for each in conclusion.news)
    problems, new = len(conclusion.news) - weak, "new " * bool(accepted)
    cuts, weak_points = _tried(conclusion), count(weak, "weak point")
    tone: Tone
    if problems:
        also = f" and {weak_points}" if weak else ""
        claim, tone = f"Found {count(problems, f'{new}problem')}{also} in {cuts}.", "bad"
    elif not conclusion.sure_cuts:
        claim, tone = "No result.", "doubt"
    elif weak:
        claim, tone = f"No {new}defect found in {cuts}, only {weak_points}.", "plain"
    else:
        claim, tone = f"No {new}defect found in {cuts}.", "plain" if accepted else "good"
    if accepted:
        are = "are" if accepted[1:] else "is"
        claim += f" {count(len(accepted), 'known problem')} {are} accepted."
    if accepted and (varying := conclusion.doubts.varying_defects):
        claim += f" At {count(varying, 'cut')} the repeats showed different defects."
        tone = "bad" if problems else "doubt"
    return with_doubts((claim,), tone, subject, conclusion, found_nothing=not problems)


def with_doubts(
    claim: Line, tone: Tone, subject: Line, conclusion: Conclusion, *, found_nothing: bool
) -> Headline:
    doubts = [*_doubts(conclusion, found_nothing)]
    if doubts and tone != "bad":
        tone = "doubt"
    return Headline((*claim, *(f" {doubt}" for doubt in doubts)), tone, subject)


def _changes(conclusion: Conclusion) -> tuple[Line, Tone]:
    news, doubts = conclusion.news, conclusion.doubts
    tally = Counter(each.finding.change for each in news)
    added, fixed = tally["regressed"], tally["fixed"]
    partial = sum(bool(each.finding.remaining) for each in news)
    in_part = ""
    if partial:
        in_part = " in part" if partial == fixed else f" ({partial:,} in part)"
    if added:
        fixes = f"{fixed:,}{in_part}" if fixed else "none"
        return (f"Adds {count(added, 'problem')} and fixes {fixes}.",), "bad"
    others = [each for each in news if each.finding.change != "fixed"]
    unsure = (" Cannot tell whether it adds a problem.",) * conclusion.is_in_doubt
    if not fixed:
        return (*_what_changed("Changes", others), *unsure), "doubt"
    claim: Line = (f"Fixes {count(fixed, 'problem')}{in_part}",)
    unfixed = [*dict.fromkeys(it.probe.name for each in news for it in each.unfixed_with)]
    if unfixed:
        has = "have" if unfixed[1:] else "has"
        claim += (", but ", *names(unfixed, 3), f" still {has} {'one' if fixed > 1 else 'it'}")
    elif not (
        others or unsure or doubts.is_out_of_time or doubts.skipped or conclusion.breaks_tests
    ):
        return (*claim, " and adds none."), "doubt" if partial else "good"
    return (*claim, ".", *_what_changed(" It also changes", others), *unsure), "doubt"


def _what_changed(lead: str, changes: Sequence[JointFinding]) -> Line:
    if not changes:
        return ()
    ways = f" in {count(len(changes), 'way')}. For one, " if changes[1:] else ": "
    first = min(changes, key=lambda each: each.is_of_notes).finding
    title = in_mid_sentence(first.title) + ", as before but in another way" * first.differs
    return (f"{lead} behaviour{ways}", *with_code(title), ".")


def _no_change(conclusion: Conclusion) -> tuple[str, Tone]:
    if not conclusion.sure_cuts:
        return "No result.", "doubt"
    if conclusion.is_in_doubt:
        return "Cannot tell whether anything changed.", "doubt"
    claim, untested = f"No difference found in {_tried(conclusion)}", "Not tested: the replays ran"
    if in_headline(conclusion.tests):  # Then there is a difference, and something was tested.
        claim, untested = (
            f"The replays show no difference in {_tried(conclusion)}",
            "The replays ran",
        )
    coverage = conclusion.coverage
    if coverage and 0 < coverage.ran < _TESTED * coverage.changed:
        share = f"{coverage.ran:,} of the {coverage.changed:,}"
        return f"{untested} {share} changed lines.", "doubt"
    if not coverage or coverage.ran:
        return f"{claim}.", "plain"
    if coverage.is_unreached and coverage.changed:
        return f"{untested} no changed line.", "doubt"
    return f"{claim}, which may not test this change.", "doubt"


def _tried(conclusion: Conclusion) -> str:
    results = conclusion.results
    if not (edits := sum(sum(result.plan.edits.values()) for result in results)):
        return count(conclusion.sure_cuts, "cut")
    edited = sum(bool(row.edit_kind) for result in results for row in result.rows)
    return f"{count(conclusion.sure_cuts - edited, 'cut')} and {count(edits, 'edit')}"


def _doubts(conclusion: Conclusion, found_nothing: bool) -> Iterator[str]:
    doubts = conclusion.doubts
    if doubts.unsteady:
        who = "it" if conclusion.results[0].build else "only the new build"
        hint = f", and at {doubts.suspect:,} {who} shows a problem in some repeats"
        yield f"{count(doubts.unsteady, 'cut')} gave no steady result{hint * bool(doubts.suspect)}."
    if doubts.unmeasured:
        yield f"{count(doubts.unmeasured, 'cut')} could not be measured."
    if cuts := doubts.release_unmeasured:
        yield f"The latest release could not be measured at {count(cuts, 'cut')}."
    if streams := doubts.streams_unmeasured:
        yield f"{count(streams, 'stream')} could not be measured."
    if streams := doubts.streams_left_out:
        yield f"{count(streams, 'stream')} {'was' if streams == 1 else 'were'} left out."
    if streams := doubts.streams_with_other_answers:
        yield f"The builds give different answers on {count(streams, 'complete stream')}."
    if doubts.is_interrupted:
        yield "The run was interrupted."
    elif doubts.is_part_of_plan:
        yield "Only some of the cuts were run."
    # A claim that nothing was found also rests on what could not be judged or tried.
    if found_nothing and doubts.unjudged:
        yield f"At {count(doubts.unjudged, 'cut')} a loss could go unseen."
    if doubts.is_out_of_time:
        yield "The search ran out of time."
    elif doubts.skipped:
        yield f"No time was left for {count(doubts.skipped, 'cut')}."
