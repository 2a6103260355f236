"""Giving a file of an earlier release the typed fields that it has only as sentences.

The sentences here are those that released versions wrote, so they never change.
"""

import re
from functools import lru_cache

from msgspec.structs import replace

from diffcut._judge.results import Result
from diffcut._model.place import Part, Place, Relation
from diffcut._model.reasons import Reason, ReasonKind
from diffcut._model.records import SIDES, Build, Outcome, Start

_REASONS: dict[ReasonKind, str] = {
    "killed": r"it had to be killed()",
    "reconnect-loop": r"it asked for the stream more than (\d+) times",
    "still-reading": r"it was still reading the large event when its time was up()",
    "no-timeout": r"it was still waiting, and the probe gave it no timeout()",
    "past-timeout": r"it was still waiting at twice its timeout()",
    "exit-status": r"the process exited with status (\d+)",
    "signal": r"the process died of a signal \((.*)\)",
    "closed-channel": r"the process closed its channel()",
    "exit-call": r"it called sys\.exit\((.*)\)",
    "unhandled-rejection": r"unhandled rejection: (.*)",
    "uncaught-exception": r"uncaught exception: (.*)",
    "own-code": r"its own code failed: (.*)",
}
_RELATIONS: dict[Relation, str] = {
    "start": r"(?:start|(?=inside the BOM))()",
    "before": r"before event (1)",
    "in": r"event (\d{1,9})",
    "after": r"after event (\d{1,9})",
    "unterminated": r"the unterminated last event()",
}
_PARTS: dict[str, Part | None] = {
    "": None,
    "inside the BOM": "bom",
    "between CR and LF": "line-end",
    "inside a UTF-8 character": "character",
    "inside its data": "data",
    "inside its name": "name",
    "inside its id": "id",
    "inside a field": "field",
    "inside a comment": "comment",
    "inside a block with no data": "empty-block",
    "before its blank line": "blank-line",
    "before its line ends": "end-of-line",
    "inside its prelude": "prelude",
    "inside its headers": "headers",
    "inside its checksum": "checksum",
    "inside a ping": "ping",
    "inside a frame's header": "frame-header",
    "between its fragments": "fragments",
}
_STARTS: dict[str, Start] = {"the merge base": "merge-base", "the last commit": "last-commit"}
_UNTRIED = re.compile(r"(?:ending|spelling) ([\w+-]+)")


def cause_of(outcome: Outcome) -> Reason | None:
    if (
        outcome.cause
        or not outcome.reason
        or not (outcome.was_killed or outcome.verdict == "crashed")
    ):
        return outcome.cause
    for kind, pattern in _REASONS.items():
        if found := re.fullmatch(pattern, outcome.reason, re.DOTALL):
            return Reason(kind, found[1])
    return None


@lru_cache(maxsize=1024)
def place_of(where: str | None) -> Place | None:
    for relation, pattern in _RELATIONS.items():
        found = re.fullmatch(rf"{pattern}(?:, )?(.*)", where or "")
        if found and found[2] in _PARTS:
            return Place(relation, int(found[1] or 0), _PARTS[found[2]])
    return None


def with_typed_facts(result: Result) -> Result:
    """All but the rows, which get theirs as they are read."""
    plan = result.plan
    names = plan.untried_names or dict.fromkeys(_UNTRIED.findall(" ".join(plan.untried)))
    builds = {side: _with_start(build) for side in SIDES if (build := getattr(result, side))}
    return replace(result, plan=replace(plan, untried_names=tuple(names)), **builds)


def _with_start(build: Build) -> Build:
    starts = (start for words, start in _STARTS.items() if (build.source or "").startswith(words))
    return replace(build, start=build.start or next(starts, None))
