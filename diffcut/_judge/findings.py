"""From a result's rows to its findings, each of which is all the rows that share one cause.

A cause is a trigger and a symptom. Where the rows cannot tell whether there is one cause or two,
they make two findings: a reader forgives a repetition, but not a problem hidden behind another.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from diffcut._cases.wire_forms import breaks_an_archive
from diffcut._judge import acceptance, changes, symptoms, titles
from diffcut._judge.edit_findings import GRAVEST_FIRST, LONGEST_DETAIL, with_edits
from diffcut._judge.edited import Columns
from diffcut._judge.symptoms import WEAK, Symptom
from diffcut._judge.triggers import (
    ANY_EARLY_END,
    AT_END,
    Trigger,
    Triggers,
    as_id,
    is_early_end,
    way,
)
from diffcut._model.endings import ENDINGS
from diffcut._model.observed import ANSWER_FIELDS, differences
from diffcut._model.records import AS_RECORDED, Finding, Outcome, ResultRecord, Row
from diffcut._model.verdicts import CHANGES, FATAL, MOVES, Change, Side
from diffcut._streams.spellings import LINE_ENDS
from diffcut._streams.stock import RICH

_WHOSE: dict[Change | None, Side] = {
    **{name: traits.problem_of for name, traits in CHANGES.items() if traits.problem_of},
    None: "build",
}
"""The side that has the problem."""
_SHOWN = {*ANSWER_FIELDS}


class _Group(NamedTuple):
    triggers: list[Trigger]
    """More than one only where they are kinds of one thing, such as two kinds of line end."""
    symptom: Symptom
    rows: list[Row]


def findings(result: ResultRecord) -> tuple[Finding, ...]:
    rows = [row for row in result.rows if not row.edit_kind]
    following = _consequences(rows)
    found = [
        finding
        for change, side in _WHOSE.items()
        for finding in _problems(result, rows, change, side, following)
    ]
    left_to_whole = {row.id for each in following.values() for row in each}
    changed = [row for row in rows if row.change == "changed" and row.baseline and row.candidate]
    changed = [row for row in changed if row.id not in left_to_whole and symptoms.aspects(row)]
    found, changed = _with_side_effects(found, changed, rows)
    found += _changes(result, changed, symptoms.aspects)
    contrasted = [row for row in rows if row.contrasts]
    for field in dict.fromkeys(each.field for row in contrasted for each in row.contrasts):
        found += _changes(result, contrasted, partial(symptoms.of_contrasts, field=field))
    found = sorted(with_edits(found, result), key=gravity)
    found = [*_with_own_ids(found)]
    return tuple(
        acceptance.with_reasons(found, result) if result.accept and result.build else found
    )


def gravity(finding: Finding) -> tuple[int, bool]:
    """The gravest finding sorts first."""
    return GRAVEST_FIRST.index(finding.change), finding.weak


def _problems(
    result: ResultRecord,
    rows: Sequence[Row],
    change: Change | None,
    side: Side,
    following: dict[str, list[Row]],
) -> Iterator[Finding]:
    own = [row for row in rows if row.change == change and _has_problem(row, side)]
    if not own:
        return
    triggers = _triggers(rows, side)
    kept = _kept(rows, triggers) if change == "fixed" else {}
    controls = (row for row in rows if row.is_control and _differs_in_values(row))
    everywhere = {each for row in controls for each in symptoms.aspects(row)}

    def has_moved(row: Row) -> bool:
        return not everywhere.issuperset(symptoms.aspects(row))

    groups = _groups(own, triggers, _is_alike(side))
    for group, milder in _with_milder(groups) if change in MOVES else ((g, []) for g in groups):
        moved = [row for row in group.rows if change == "still-broken" and has_moved(row)]
        example = _example(group._replace(rows=moved or group.rows))
        parts = [group, *milder]
        members = [row for part in parts for row in part.rows]
        families = dict.fromkeys(_family(t, part.symptom) for part in parts for t in part.triggers)
        behind = [each for row in group.rows for each in following.get(row.id, ())]
        differs = bool(moved) or any(row.change == "changed" and has_moved(row) for row in behind)
        yield Finding(
            id=_id(group),
            change=change,
            title=titles.of_problem(
                group.triggers, group.symptom, group.rows, example, side, result
            ),
            example=example.id,
            rows=tuple(row.id for row in members),
            weak=group.symptom.kind == WEAK,
            consequences=tuple(row.id for row in behind),
            remaining=tuple(name for family in families for name in kept.get(family, ())),
            differs=differs and change == "still-broken",
        )


def _with_side_effects(
    found: list[Finding], changed: list[Row], rows: Sequence[Row]
) -> tuple[list[Finding], list[Row]]:
    """A client that now raises at a lossy cut also does where only the end mark is missing.

    Returns the findings, and the changed rows that none of them accounts for.
    """
    if not changed:
        return found, changed
    everywhere = {each for row in changed if row.is_complete for each in symptoms.aspects(row)}
    by_id = {row.id: row for row in rows}
    owners: dict[object, int] = {}

    def effect(row: Row) -> object:
        own = [each for each in symptoms.aspects(row) if each not in everywhere]
        return (way(row), own[0]) if own and not row.is_complete else None

    for at, finding in enumerate(found):
        for row in map(by_id.__getitem__, finding.rows if finding.change in MOVES else ()):
            if (key := effect(row)) is not None:
                owners.setdefault(key, at)
            if symptoms.problem(getattr(row, _WHOSE[finding.change])).kind == symptoms.LATE:
                owners.setdefault(symptoms.LATE, at)
    shares = defaultdict(list)
    for row in changed:
        # What is held back is missing wherever the call is broken off.
        is_short = (
            row.baseline
            and row.candidate
            and not row.is_complete
            and len(row.baseline.delivered) != len(row.candidate.delivered)
        )
        shares[owners.get(effect(row), owners.get(symptoms.LATE) if is_short else None)].append(row)
    ids = (tuple(row.id for row in shares[at]) for at in range(len(found)))
    return [replace(f, side_effects=own) for f, own in zip(found, ids, strict=True)], shares[None]


def _changes(
    result: ResultRecord, rows: Sequence[Row], aspects: Callable[[Row], list[Symptom]]
) -> Iterator[Finding]:
    moved = [(row, found) for row in rows if (found := aspects(row))]
    everywhere = {(r.stream, each) for r, found in moved if r.is_control for each in found}
    marked = {
        # What differs on the whole stream too says least about this cut.
        row.id: (row, next((a for a in found if (row.stream, a) not in everywhere), found[0]))
        for row, found in moved
    }

    def follows(whole: Row, row: Row) -> bool:
        return marked[row.id][1] in aspects(whole)

    triggers = Triggers(marked, follows, lambda _a, _b: True)
    for group in _groups([row for row, _ in moved], triggers, lambda _a, _b: True):
        example = _example(group)
        title = titles.of_change(group.triggers, group.symptom, group.rows, example, result)
        rows_of = tuple(row.id for row in group.rows)
        yield Finding(
            _id(group, "changed"), "changed", title, example.id, rows_of, aspect=group.symptom.kind
        )


def _differs_in_values(row: Row) -> bool:
    return row.change == "changed" or _has_wrong_value(row)


def _has_wrong_value(row: Row) -> bool:
    return any(it and it.flaw and it.flaw.kind == "value" for it in (row.baseline, row.candidate))


def causes(result: ResultRecord, side: Side, ids: Collection[str] | None = None) -> set[object]:
    """Of that side's problems, in a form in which other probes' compare."""
    triggers = _triggers([row for row in result.rows if not row.edit_kind], side)
    rows = [r for r in result.rows if _has_problem(r, side) and (ids is None or r.id in ids)]
    found = (_family(*triggers.of(row)) for row in rows if not row.edit_kind)
    plain = {(trigger, Symptom(WEAK) if it.kind == "silent" else it) for trigger, it in found}
    edited = (row for row in rows if row.edit_kind and row.is_complete)
    return {*plain, *((row.spelling, symptoms.problem(getattr(row, side))) for row in edited)}


def _has_problem(row: Row, side: Side) -> bool:
    outcome: Outcome | None = getattr(row, side)
    if outcome is None:
        return False
    # To raise once the whole answer has come is no defect, but it can be fixed or regress.
    is_at_stake = row.change in MOVES and _WHOSE[row.change] == side
    return outcome.is_defect or outcome.weak or is_at_stake


def _triggers(rows: Sequence[Row], side: Side) -> Triggers:
    having = (row for row in rows if _has_problem(row, side))
    marked = {row.id: (row, symptoms.problem(getattr(row, side))) for row in having}
    return Triggers(marked, _follows(side), _is_alike(side))


def _kept(rows: Sequence[Row], before: Triggers) -> dict[tuple[Trigger, Symptom], list[str]]:
    """By a cause on the baseline, the cuts at which the same trigger is no less harmful after."""
    after, kept = _triggers(rows, "candidate"), defaultdict(list)
    for row in rows:
        old, new = row.baseline, row.candidate
        if not (old and new and _has_problem(row, "baseline")):
            continue
        cause = _family(*before.of(row))
        if row.change == "fixed":
            stays = new.flaw is not None
        elif new.is_defect or (new.weak and cause[1].kind == WEAK):
            stays = _family(*after.of(row))[0] == cause[0]
        else:
            stays = new.may_be_defect  # It is mended in some repeats only.
        if stays:
            kept[cause].append(row.id)
    return kept


def _follows(side: Side) -> Callable[[Row, Row], bool]:
    def follows(whole_row: Row, row: Row) -> bool:
        whole, own = getattr(whole_row, side), getattr(row, side)
        # A control that crashes is `broken`, and the cuts that get as far are `crashed`.
        if (whole.verdict, own.verdict) == ("broken", "crashed") and own.error:
            return bool(own.error == whole.error)
        if FATAL & {whole.verdict, own.verdict} or whole.verdict != "broken":
            return symptoms.problem(whole) == symptoms.problem(own)
        if whole.error:
            return own.error is not None and own.error.name == whole.error.name
        if row.cuts == "splits":  # All of the stream arrives, so the result has to be the same.
            return not own.error and _SHOWN.isdisjoint(differences(own, whole))
        return own.verdict not in ("leaked", "violated", "unsaved")

    return follows


def _is_alike(side: Side) -> Callable[[Row, Row], bool]:
    return lambda a, b: _SHOWN.isdisjoint(differences(getattr(a, side), getattr(b, side)))


def _consequences(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """By the id of a whole stream that a side fails on, the cuts that only repeat its failure."""
    wholes = {
        (row.stream, row.spelling): row
        for row in reversed(rows)
        if row.is_complete and row.change and CHANGES[row.change].problem_of
    }
    wrong = {r.stream: (r, {*symptoms.aspects(r)}) for r in wholes.values() if _has_wrong_value(r)}
    found = defaultdict(list)
    for row in rows:
        if row.change == "changed" and row.stream in wrong:
            control, usual = wrong[row.stream]
            if usual.issuperset(it for it in symptoms.aspects(row) if it.kind != "verdict"):
                found[control.id].append(row)
                continue
        whole, before, after = wholes.get((row.stream, row.spelling)), row.baseline, row.candidate
        if not (whole and before and after and row.change in ("changed", "unchanged")):
            continue
        failures = changes.failure(whole.baseline), changes.failure(whole.candidate)
        is_shown = row.change == "changed" or before.is_defect or after.is_defect
        if is_shown and changes.is_left_to_whole(before, after, row, failures):
            found[whole.id].append(row)
    return found


def _groups(
    rows: Iterable[Row], triggers: Triggers, is_alike: Callable[[Row, Row], bool]
) -> list[_Group]:
    by_cause = defaultdict(list)
    for row in rows:
        by_cause[triggers.of(row)].append(row)
    groups: list[_Group] = []
    for (trigger, symptom), members in by_cause.items():
        new = _Group([trigger], symptom, members)
        if known := next((each for each in groups if _is_one_cause(each, new, is_alike)), None):
            known.triggers.append(trigger)
            known.rows.extend(members)
        else:
            groups.append(new)
    return groups


def _with_milder(groups: Sequence[_Group]) -> Iterator[tuple[_Group, list[_Group]]]:
    """A loss with no error is silent at some cuts, and a weak point at others."""
    milder = {
        at: [
            weak
            for weak in groups
            if weak.symptom == Symptom(WEAK) and {*weak.triggers} <= {*each.triggers}
        ]
        for at, each in enumerate(groups)
        if each.symptom.kind == "silent"
    }
    taken = [weak for some in milder.values() for weak in some]
    yield from ((each, milder.get(at, [])) for at, each in enumerate(groups) if each not in taken)


def _is_one_cause(known: _Group, new: _Group, is_alike: Callable[[Row, Row], bool]) -> bool:
    one, other = known.triggers[0], new.triggers[0]
    if known.symptom != new.symptom or one.kind != other.kind:
        return False
    if one.kind == "stream" and other.name.endswith(RICH):
        return _adds_nothing(_example(new), _example(known), new.symptom)
    if one.kind == "spelling":
        are_line_ends = {one.spelling, other.spelling} <= {*LINE_ENDS}
        is_a_note = new.symptom.kind == "note"  # It names what the probe saw, and so the cause.
        return (are_line_ends or is_a_note) and is_alike(_example(known), _example(new))
    if _family(one, known.symptom) != _family(other, new.symptom):
        return False
    # The same symptom under another ending, and at none of the same cuts, has another cause.
    ours, theirs = ({(r.stream, r.cuts, r.k) for r in each.rows} for each in (known, new))
    return not ours.isdisjoint(theirs)


def _adds_nothing(rich: Row, own: Row, symptom: Symptom) -> bool:
    """Whether a rich stock stream only repeats what another has shown with the same symptom."""
    if not (rich.baseline and rich.candidate and own.baseline and own.candidate):
        return False
    is_of_values = symptom.kind in _SHOWN or (symptom == Symptom("broken"))
    usual = Columns.between(own.baseline, own.candidate)
    return not (is_of_values and usual.beyond(rich.baseline, rich.candidate))


def _family(trigger: Trigger, symptom: Symptom) -> tuple[Trigger, Symptom]:
    """Equal for causes that differ only in how the response stops, or in how it goes on."""
    if trigger.kind not in ("cut", "end"):
        return trigger, symptom
    stays_open = ENDINGS[trigger.name].stays_open
    name = "ends" if is_early_end(trigger.name) else "stays open" if stays_open else trigger.name
    # Half an archive is one fault, whatever has packed it.
    spelling = "packed" if breaks_an_archive(trigger.spelling) else trigger.spelling
    return trigger._replace(name=name, spelling=spelling), symptom


def _example(group: _Group) -> Row:
    """The plainest of the rows that show the trigger and nothing more."""
    is_whole = group.triggers[0].kind in ("stream", "spelling")
    return min(
        group.rows,
        key=lambda row: (
            is_whole and not row.is_complete,
            row.spelling != group.triggers[0].spelling,
            row.plainness,
        ),
    )


def _id(group: _Group, *marks: str) -> str:
    trigger, symptom = group.triggers[0], group.symptom
    words = [trigger.spelling] * (trigger.spelling != AS_RECORDED)
    if trigger.kind in ("cut", "end"):
        is_any_end = len({ENDINGS[each.name].completes for each in group.triggers}) > 1
        words += [ANY_EARLY_END if is_any_end else trigger.name]
        words += [AT_END] * (trigger.kind == "end")
    elif trigger.kind not in ("spelling", "open"):
        words += [trigger.kind, trigger.name]
    return as_id("-".join([*words, *marks, symptom.kind, symptom.detail[:LONGEST_DETAIL]]))


def _with_own_ids(found: Sequence[Finding]) -> Iterator[Finding]:
    """A problem that is mended in part is two findings, and two long details may start alike."""
    taken: Counter[str] = Counter()
    for finding in found:
        name = finding.id
        name += f"-{finding.change}" if taken[name] and finding.change else ""
        taken[name] += 1
        yield replace(finding, id=name if taken[name] == 1 else f"{name}-{taken[name]}")
