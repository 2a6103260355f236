"""What a build can do at a cut, and how two builds can compare there.

Each is a row of a table, with its words for reports. The rules that give them are in `_judge`.
"""

from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

Side: TypeAlias = Literal["baseline", "candidate", "release", "build"]
Verdict: TypeAlias = Literal[
    "intact",
    "reported",
    "unjudged",
    "unmeasured",
    "silent",
    "swallowed",
    "leaked",
    "unsaved",
    "altered",
    "broken",
    "violated",
    "hung",
    "crashed",
]
Change: TypeAlias = Literal[
    "regressed", "fixed", "still-broken", "changed", "flaky", "unmeasured", "unchanged"
]
FlawKind: TypeAlias = Literal["value", "answer", "unraised", "late", "message"]


class Severity(IntEnum):
    """How bad one run is. A cut is fixed or regressed when it moves on this scale."""

    SOUND = 0
    WEAK = 1
    DEFECT = 2
    FATAL = 3


class VerdictTraits(NamedTuple):
    severity: Severity
    sign: str
    """On the page. A defect's is a capital letter, so that no one has to tell colours apart."""
    cell: str
    """How a table puts it."""
    meaning: str
    expected: str = ""
    """For a defect, what a sound SDK does in its place."""
    effect: str = ""
    """How a title puts it, as in "A call crashes", unless the outcome allows closer words."""
    may_be_weak: bool = False
    fails_whole: bool = False
    """On a whole stream it is a failure, which the shorter cuts may only repeat."""
    is_wrong_answer: bool = False
    """It comes from holding the answer against the control's."""
    needs_reason: bool = False
    """It says little without the outcome's reason."""


VERDICTS: dict[Verdict, VerdictTraits] = {
    "intact": VerdictTraits(
        Severity.SOUND, "✓", "completes", "The caller gets the complete answer."
    ),
    "reported": VerdictTraits(
        Severity.SOUND,
        "i",
        "tells the caller",
        "The caller is informed of the failure, as it should be if the answer is cut short.",
        may_be_weak=True,
    ),
    "unjudged": VerdictTraits(
        Severity.SOUND,
        "–",
        "ends with no error",
        "There is nothing to hold this run against.",
        may_be_weak=True,
    ),
    "unmeasured": VerdictTraits(
        Severity.SOUND,
        "?",
        "could not be measured",
        "The cut could not be run, so nothing is known of it.",
        needs_reason=True,
    ),
    "silent": VerdictTraits(
        Severity.DEFECT,
        "S",
        "ends as if it were complete",
        "The call ends as if all were well, but its content is not the whole stream's.",
        "The SDK should raise an error, or show in another way that the answer is incomplete.",
        effect="passes part of the answer off as the whole",
        is_wrong_answer=True,
    ),
    "swallowed": VerdictTraits(
        Severity.DEFECT,
        "W",
        "ends with no error, although the server sent one",
        "The server sends an error, and the caller is not told.",
        "The SDK should raise the server's error, or hand it on.",
        effect="ends with no error",
        fails_whole=True,
    ),
    "leaked": VerdictTraits(
        Severity.DEFECT,
        "L",
        "",  # Each transport has its own words for it.
        "The SDK gives up on the stream, and leaves its connection open or its process running.",
        "The SDK should close the connection, or end the process.",
    ),
    "unsaved": VerdictTraits(
        Severity.DEFECT,
        "U",
        "saves something other than it showed",
        "What is saved is not what the caller was shown.",
        "The SDK should save the content that it has shown.",
        effect="saves something other than what it showed",
    ),
    "altered": VerdictTraits(
        Severity.DEFECT,
        "A",
        "hands on something wrong",
        "The caller gets items that are not the first ones of the whole stream.",
        "The SDK should deliver the start of what the whole stream gives, in the same order.",
        is_wrong_answer=True,
    ),
    "broken": VerdictTraits(
        Severity.DEFECT,
        "B",
        "gives a wrong answer",
        "The whole stream arrives, yet the call fails or gives a wrong result.",
        "The SDK should give the stream's usual result, with no error.",
        fails_whole=True,
        is_wrong_answer=True,
    ),
    "violated": VerdictTraits(
        Severity.DEFECT,
        "V",
        "breaks a rule that the probe checks",
        "A check in the probe, the script that calls the SDK, fails.",
        "The probe's check should hold.",
        effect="breaks a rule that the probe checks",
        needs_reason=True,
    ),
    "hung": VerdictTraits(
        Severity.FATAL,
        "H",
        "hangs",
        "The call keeps waiting until it times out or has to be killed.",
        "The call should end promptly.",
        fails_whole=True,
    ),
    "crashed": VerdictTraits(
        Severity.FATAL,
        "C",
        "crashes",
        "The process dies, or the SDK's own code fails.",
        "The call should end with a result, or with an error that the SDK means to raise.",
        effect="crashes",
        fails_whole=True,
        needs_reason=True,
    ),
}
DEFECTS = frozenset(name for name, it in VERDICTS.items() if it.severity >= Severity.DEFECT)
FATAL = frozenset(name for name, it in VERDICTS.items() if it.severity is Severity.FATAL)


class FlawTraits(NamedTuple):
    effect: str
    """How a title and a table put it, as in "A call holds back items"."""
    expected: str
    in_id: str = ""
    """For one that can come with no defect, what stands in a finding's id."""


FLAWS: dict[FlawKind, FlawTraits] = {
    "value": FlawTraits(
        "gives a value that the stream did not send, or loses one",
        "The SDK should hand over the values that the stream carries.",
    ),
    "answer": FlawTraits(
        "ends with no error, but loses the answer", "The SDK should hand over the whole answer."
    ),
    "unraised": FlawTraits(
        "raises nothing and loses part of the answer",
        "The SDK should raise an error, as the older build does, or give the whole answer.",
    ),
    "late": FlawTraits(
        "holds back what has already arrived",
        "The SDK should hand over each item as soon as it has arrived.",
        "late",
    ),
    "message": FlawTraits(
        "fails without the server's message",
        "The SDK should pass on what the server says went wrong.",
        "message-lost",
    ),
}


class ChangeTraits(NamedTuple):
    sign: str
    meaning: str
    problem_of: Side | None = None
    """The side that has the problem, if the cut shows one."""
    is_move: bool = False
    """The candidate is better or worse."""
    is_news: bool = False
    """The builds differ in a way that a reader is told of."""


CHANGES: dict[Change, ChangeTraits] = {
    "regressed": ChangeTraits(
        "▼", "The newer build does worse.", "candidate", is_move=True, is_news=True
    ),
    "fixed": ChangeTraits(
        "▲",
        "The newer build does better, and has no defect.",
        "baseline",
        is_move=True,
        is_news=True,
    ),
    "still-broken": ChangeTraits("✕", "Both builds have a defect.", "candidate"),
    "changed": ChangeTraits("≠", "The builds differ, and neither counts as better.", is_news=True),
    "flaky": ChangeTraits("~", "Repeats of the cut on one build disagree."),
    "unmeasured": ChangeTraits(
        "?", "One of the builds could not be run, so they were not compared."
    ),
    "unchanged": ChangeTraits("", "Both builds do the same."),
}
MOVES = frozenset(name for name, it in CHANGES.items() if it.is_move)
NEWS = frozenset(name for name, it in CHANGES.items() if it.is_news)
