"""The findings that edits show. All the edits with one cause make one, named after the plainest."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._common.values import ValuePath, names_in
from diffcut._judge import symptoms, titles
from diffcut._judge.edited import Columns
from diffcut._judge.symptoms import WEAK, Symptom
from diffcut._judge.triggers import Trigger, as_id
from diffcut._judge.value_words import value_at
from diffcut._model.observed import OBSERVED
from diffcut._model.records import Finding, Outcome, ResultRecord, Row
from diffcut._model.verdicts import CHANGES, FATAL, MOVES, NEWS, Side

GRAVEST_FIRST = ("regressed", None, "fixed", "changed", "still-broken")
LONGEST_DETAIL = 48
"""Of a symptom, in a finding's id."""


class Group(NamedTuple):
    rows: list[Row]
    """The first is the example."""
    repeats: str | None
    """The id of a row with no edit that shows the same."""


def shows_something(row: Row) -> bool:
    """A cut of an edited stream mostly only adds to the table of its whole stream."""
    if row.build:
        return row.build.is_defect or row.build.weak
    if row.has_edited_events and not row.is_complete:
        return row.change == "regressed"
    return row.change in NEWS or row.change == "still-broken"


def cause_of(row: Row) -> Hashable:
    """Equal for rows that most likely have one cause, whatever their `change`."""
    sides = [each for side, each in row.outcomes() if side != "release"]
    ends = tuple(map(_ending, sides))
    flaw = next((each.flaw for each in sides if each.flaw), None)
    if flaw and not flaw.path and flaw.kind not in ("answer", "unraised"):
        return flaw.kind, row.change
    if len({*ends}) > 1 or (any(ends) and row.change not in NEWS):
        return ends
    paths = (
        it.candidate for it in row.contrasts if it.candidate and not OBSERVED[it.field].is_racy
    )
    if path := (flaw and flaw.path) or next(paths, None):
        key = names_in(path)[-1]
        return key, *(value_at(each, path) is None for each in sides)
    if row.change == "changed":
        return _aspect(row)
    # Each variant that loses text may well do so for a reason of its own.
    return tuple(each.verdict for each in sides), row.spelling * (row.edit_kind == "variant")


def _ending(outcome: Outcome) -> tuple[str, ...]:
    if outcome.verdict in FATAL or outcome.verdict == "violated":
        return symptoms.problem(outcome)
    return (outcome.error.name, symptoms.gist(outcome.error.message)) if outcome.error else ()


def _subject(row: Row) -> Hashable:
    """The field or the request that an edit is about. What changes there is one change."""
    _, found, subject = row.spelling.partition("@")[0].partition("-")
    is_variant = row.edit_kind == "variant"
    return (
        (row.edit_kind, subject) if found and not is_variant and row.change == "changed" else None
    )


def _holder(path: ValuePath) -> Hashable:
    """What changes in one inner object, such as a tool's input, is one change."""
    names = names_in(path)
    return "within", names[:-1] if names[3:] else names


def _keys_of(row: Row) -> list[Hashable]:
    """Rows that share one of these are one finding."""
    found = [(cause_of(row), row.change), _subject(row)]
    if row.change == "changed":
        was, now = map(_ending, _pair(row))
        found += [("now raises", now)] * bool(was and now)
    elif row.edit_kind == "answer" and row.change in MOVES:
        was, now = map(_ending, _pair(row))  # The message of one check names each status.
        found += [("checks", was[:1], now[:1], row.change)] * (bool(was) != bool(now))
    return [*filter(None, found)]


def _places_of(row: Row) -> Iterator[Hashable]:
    """By these a changed value joins a graver finding, or one that needs no edit.

    They never join two edits, of which one may show a field that is kept and one that is lost.
    """
    is_of_a_value = row.change == "changed" and not any(map(_ending, _pair(row)))
    for it in row.contrasts[: int(is_of_a_value)]:
        if it.candidate and not OBSERVED[it.field].is_racy:
            yield from (_holder(it.candidate), ("at", names_in(it.candidate)))


def _explained(row: Row) -> Iterator[Hashable]:
    """The keys of the changes that come of a fix or a new problem, such as a list's length."""
    if row.change in MOVES:
        yield cause_of(row), "changed"
        for names in (names_in(it.flaw.path) for it in _pair(row) if it.flaw):
            yield from (("at", names[:length]) for length in range(3, len(names) + 1))


def groups(rows: Sequence[Row]) -> list[Group]:
    """Of a result's rows, in which the plainest edits come first."""
    plain: dict[Hashable, str] = {
        (cause_of(row), change): row.id
        for row in reversed(rows)
        if not row.edit_kind and row.change not in (None, "unchanged", "flaky", "unmeasured")
        if row.change != "still-broken" or (row.candidate and row.candidate.error)
        for change in (row.change, *["changed"] * (row.change in MOVES))
    }
    for row in rows:
        if row.is_control and row.change in NEWS and row.baseline and row.candidate:
            paths = Columns.between(row.baseline, row.candidate).paths
            plain = dict.fromkeys(map(_holder, paths), row.id) | plain
    found: list[Group] = []
    owners: dict[Hashable, Group] = {}
    shown = (row for row in rows if row.edit_kind and shows_something(row))
    for row in sorted(shown, key=lambda row: GRAVEST_FIRST.index(row.change)):
        keys = [*(own := _keys_of(row)), *_places_of(row)]
        group = next((owners[key] for key in keys if key in owners), None)
        if group is None:
            repeats = next((plain[key] for key in keys if key in plain), None)
            found.append(group := Group([], repeats))
        group.rows.append(row)
        for key in (*own, *_explained(row)):
            owners.setdefault(key, group)
    return found


def with_edits(plain: list[Finding], result: ResultRecord) -> list[Finding]:
    """The findings of the rows with no edit, and those that the edits add."""
    if not any(row.edit_kind for row in result.rows):
        return plain
    found = [*plain]
    owners = {
        name: at
        for at, it in enumerate(plain)
        for name in (*it.side_effects, *it.consequences, *it.rows)
    }
    cuts = defaultdict(list)
    for row in result.rows:
        cuts[row.content_name].append(row.id)
    for group in groups(result.rows):
        example, at = group.rows[0], owners.get(group.repeats or "")
        if at is None:
            others = cuts[example.content_name] * example.has_edited_events
            found.append(_finding(example, result, [it for it in others if it != example.id]))
            at = len(found) - 1
        found[at] = _with_rows(found[at], group.rows)
    return found


def _with_rows(finding: Finding, rows: Sequence[Row]) -> Finding:
    own = [row for row in rows if row.change == finding.change]
    in_part = (
        row.id for row in own if row.change == "fixed" and row.candidate and row.candidate.flaw
    )
    return replace(
        finding,
        rows=(*finding.rows, *(row.id for row in own)),
        side_effects=(
            *finding.side_effects,
            *(row.id for row in rows if row.change != finding.change),
        ),
        remaining=(*finding.remaining, *in_part),
    )


def _finding(row: Row, result: ResultRecord, cuts: Sequence[str]) -> Finding:
    sent = (
        it.edit for it in result.streams if (it.stream, it.spelling) == (row.stream, row.spelling)
    )
    words = (
        info.words if (info := next(sent, None)) else f"the stream has the edit `{row.spelling}`"
    )
    if row.has_edited_events and not row.is_complete:
        words += f", and {result.probe.traits.clause(row.ending)}"
    triggers, change = [Trigger("edit", words)], row.change
    if change == "changed":
        symptom = _aspect(row)
        title = titles.of_change(triggers, symptom, [row], row, result)
    else:
        side: Side = (change and CHANGES[change].problem_of) or "build"
        symptom = symptoms.problem(getattr(row, side))
        title = titles.of_problem(triggers, symptom, [row], row, side, result)
    name = [row.spelling.partition("@")[0], *["changed"] * (change == "changed"), symptom.kind]
    return Finding(
        id=as_id("-".join([*name, symptom.detail[:LONGEST_DETAIL]])),
        change=change,
        title=title,
        example=row.id,
        rows=(),
        weak=symptom.kind == WEAK,
        consequences=tuple(cuts),
        differs=change == "still-broken" and len({it[:1] for it in map(_ending, _pair(row))}) > 1,
        aspect=symptom.kind * (change == "changed"),
    )


def _pair(row: Row) -> Iterator[Outcome]:
    return filter(None, (row.baseline, row.candidate))


def _aspect(row: Row) -> Symptom:
    """What a `changed` row is about. Its contrasts leave out what differs without the edit too."""
    found = symptoms.aspects(row)
    # Longer pauses explain why there are fewer requests. A shorter one may only be an earlier end.
    was, now = (each.pause_ms or 0 for each in _pair(row))
    telling = ("raises", "stops raising", "pause_ms" if now > was else "requests", "error")
    first = [it for kind in telling for it in found if it.kind == kind]
    fields = dict.fromkeys(each.field for each in row.contrasts)
    contrasts = [it for field in fields for it in symptoms.of_contrasts(row, field)]
    values = [it for it in contrasts if not OBSERVED[it.kind].is_racy]
    others = [
        it for it in found if it.kind in ("requests", "verdict", "note", "unclosed", *row.costs)
    ]
    return next(iter([*first, *values, *others, *contrasts, *found]), Symptom("verdict"))
