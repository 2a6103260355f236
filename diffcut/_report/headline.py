"""The first line of a report: what the change did, and whatever casts doubt on that."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diffcut._common.words import count
from diffcut._judge.conclusion import Conclusion, JointFinding
from diffcut._report.document import Headline, Line, Tone
from diffcut._report.finding_sections import without_notes


def of_comparison(conclusion: Conclusion, subject: Line) -> Headline:
    if conclusion.news:
        claim, tone = _changes(conclusion.news, conclusion.is_in_doubt)
    else:
        claim, tone = _no_change(conclusion)
        if old := conclusion.known:
            claim, tone = f"{claim} Both builds have {count(len(old), 'problem')}.", "doubt"
    return with_doubts(claim, tone, subject, conclusion, found_nothing=not conclusion.news)


def of_sweep(conclusion: Conclusion, subject: Line) -> Headline:
    accepted, weak = conclusion.known, sum(each.finding.weak for each in conclusion.news)
    problems, new = len(conclusion.news) - weak, "new " * bool(accepted)
    cuts, weak_points = count(conclusion.sure_cuts, "cut"), count(weak, "weak point")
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
    return with_doubts(claim, tone, subject, conclusion, found_nothing=not problems)


def with_doubts(
    claim: str, tone: Tone, subject: Line, conclusion: Conclusion, *, found_nothing: bool
) -> Headline:
    doubts = [*_doubts(conclusion, found_nothing)]
    if doubts and tone != "bad":
        tone = "doubt"
    return Headline((claim, *(f" {doubt}" for doubt in doubts)), tone, subject)


def _changes(news: Sequence[JointFinding], is_in_doubt: bool) -> tuple[str, Tone]:
    tally = Counter(each.finding.change for each in news)
    added, fixed = tally["regressed"], tally["fixed"]
    partial = sum(bool(each.finding.remaining) for each in news)
    in_part = ""
    if partial:
        in_part = " in part" if partial == fixed else f" ({partial:,} in part)"
    if added:
        fixes = f"{fixed:,}{in_part}" if fixed else "none"
        return f"Adds {count(added, 'problem')} and fixes {fixes}.", "bad"
    fixes = f"Fixes {count(fixed, 'problem')}{in_part}"
    changes = f"Changes behaviour in {count(len(news), 'way')}"
    if is_in_doubt:
        return f"{fixes if fixed else changes}. Cannot tell whether it adds a problem.", "doubt"
    if fixed:
        limits = ["Some probes still show it."] * any(each.unfixed_with for each in news)
        if others := len(without_notes(news)) - fixed:
            limits.append(f"It also changes behaviour in {count(others, 'way')}.")
        tone: Tone = "doubt" if partial or limits else "good"
        return " ".join([f"{fixes} and adds none.", *limits]), tone
    return f"{changes}, but fixes no problem and adds none.", "plain"


def _no_change(conclusion: Conclusion) -> tuple[str, Tone]:
    if not conclusion.sure_cuts:
        return "No result.", "doubt"
    if conclusion.is_in_doubt:
        return "Cannot tell whether anything changed.", "doubt"
    claim = f"No difference found in {count(conclusion.sure_cuts, 'cut')}"
    if not (coverage := conclusion.coverage) or coverage.ran:
        return f"{claim}.", "plain"
    if coverage.is_unreached and coverage.changed:
        return "Not tested: the replays ran no changed line.", "doubt"
    return f"{claim}, which may not test this change.", "doubt"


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
    if found_nothing and doubts.is_out_of_time:
        yield "The search ran out of time."
