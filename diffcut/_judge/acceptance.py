"""Which of a sweep's findings a project accepts, and which of its entries are left over.

An entry is a finding's id, alone or as `PROBE/ID`. The id of a problem at an early end depends on
which endings show it: `early-end-silent` is `clean-silent` to a run that drops no connection. So an
entry whose own finding is absent also accepts a part of it. It never accepts anything wider.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._cases.wire_forms import SPELLINGS
from diffcut._judge.doubts import may_hide_a_problem
from diffcut._judge.triggers import ANY_EARLY_END, AT_END, as_id, is_early_end, way
from diffcut._model.endings import ENDINGS
from diffcut._model.place import SPECIAL_PARTS
from diffcut._model.records import AS_RECORDED, Finding, ResultRecord, Row, edit_kind

_SPLIT = "split"
_SPELLING = "|".join(sorted(map(as_id, SPELLINGS), key=len, reverse=True))
_WAY = "|".join([ANY_EARLY_END, *ENDINGS, _SPLIT])
_ID = re.compile(rf"((?:(?:{_SPELLING})-)*)(?:({_WAY})-)?({AT_END}-)?(.*)", re.DOTALL)


class _Id(NamedTuple):
    """A finding's id, taken apart."""

    spelling: str
    way: str
    """An ending, any early end or a split. It is empty for a whole stream."""
    at_end: bool
    rest: str

    @classmethod
    def of(cls, text: str) -> "_Id":
        found = _ID.fullmatch(text)
        assert found, "the last group takes any text"
        return cls(found[1].rstrip("-"), found[2] or "", bool(found[3]), found[4])

    def includes(self, other: "_Id") -> bool:
        is_an_end = other.way in ENDINGS and is_early_end(other.way)
        return (
            (self.spelling, self.rest) == (other.spelling, other.rest)
            and (self.way == other.way or (self.way == ANY_EARLY_END and is_an_end))
            and self.at_end <= other.at_end
        )


def is_entry(text: str) -> bool:
    name = text.rpartition("/")[2]
    return bool(name) and name == as_id(name) and not text.startswith("/")


def entry_for(result: ResultRecord, finding: Finding) -> str:
    """It names the probe, so that the same problem still fails where it is new."""
    return f"{result.probe.name}/{finding.id}"


def entries_of(probe: str, accept: Mapping[str, str]) -> dict[str, str]:
    return {
        entry: reason for entry, reason in accept.items() if entry.rpartition("/")[0] in ("", probe)
    }


def with_reasons(found: Sequence[Finding], result: ResultRecord) -> Iterator[Finding]:
    # The probe's own entries come last, so that their reasons are the ones shown.
    entries = sorted(entries_of(result.probe.name, result.accept).items(), key=lambda e: len(e[0]))
    reasons = {_id_in(entry): reason for entry, reason in entries}
    own = [_Id.of(finding.id) for finding in found]
    spare = {name: reason for name, reason in reasons.items() if name not in own}
    rows = {row.id: row for row in result.rows}

    def reason_for(part: _Id) -> str | None:
        return next((reason for name, reason in spare.items() if name.includes(part)), None)

    for finding, name in zip(found, own, strict=True):
        ends = dict.fromkeys(way(rows[each]) for each in finding.rows)
        parts = [name._replace(way=end) for end in ends] if name.way == ANY_EARLY_END else [name]
        of_parts = [*map(reason_for, parts)]
        reason = reasons.get(name) or (of_parts[0] if all(of_parts) else None)
        yield replace(finding, accepted=reason)


def occurs(entry: str, findings: Sequence[Finding]) -> bool:
    """Whether its problem was found, be it only a part of it or as a part of a wider one."""
    name = _id_in(entry)._replace(at_end=False)
    found = (_Id.of(finding.id)._replace(at_end=False) for finding in findings)
    return any(name.includes(each) or each.includes(name) for each in found)


def is_conclusive(result: ResultRecord) -> bool:
    """Whether every planned cut of every stream gave a sure result."""
    plan = result.plan
    is_whole = plan.only is None and plan.shard is None and len(result.rows) >= plan.size
    return is_whole and not may_hide_a_problem(result)


def was_tried(entry: str, result: ResultRecord) -> bool:
    """Whether the run had the spelling and the ending, or the split, that the entry names."""
    name = _id_in(entry)
    if kind := edit_kind(name.rest.partition("-")[0]):
        return kind in result.plan.edits
    places = [each for each in SPECIAL_PARTS.values() if _starts(name.rest, each)]
    if name.way == _SPLIT and places:
        return any(row.cuts == "splits" and way(row) in places for row in result.rows)
    if any(_starts(name.rest, f"stream {each.stream}") for each in result.excluded):
        return False
    ways = {_way(row) for row in result.rows if _spelling(row) == name.spelling}
    if name.way == ANY_EARLY_END:
        ends = [each for each in ways if each in ENDINGS and is_early_end(each)]
        return len({ENDINGS[each].completes for each in ends}) > 1
    return name.way in ways if name.way else bool(ways)


def _id_in(entry: str) -> _Id:
    return _Id.of(entry.rpartition("/")[2])


def _starts(text: str, words: str) -> bool:
    return text.startswith(f"{as_id(words)}-")


def _spelling(row: Row) -> str:
    return "" if row.spelling == AS_RECORDED else as_id(row.spelling)


def _way(row: Row) -> str:
    return _SPLIT if row.cuts == "splits" else way(row)
