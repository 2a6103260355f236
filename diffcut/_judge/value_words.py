"""Which value differs, and from what to what, in plain words. Backticks set values off."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from diffcut._common.values import (
    BYTES,
    Json,
    ValuePath,
    fingerprint,
    names_in,
    part_at,
    path_text,
    shared_start,
)
from diffcut._common.words import clip, count
from diffcut._judge.contrasts import ERROR_FIELDS, LOG, request_name
from diffcut._judge.first_difference import gap
from diffcut._model.digests import digest_in, in_words, is_digest
from diffcut._model.observed import OBSERVED, Observed
from diffcut._model.records import Contrast, Outcome

_LONGEST = 70
_CONTEXT = 20
_MOST_PARTS = 2
_MORE = ", among other differences"
_REQUEST_PARTS = {"headers": "the header {}", "query": "the parameter {}", "body": "{} in the body"}


class Sides(NamedTuple):
    place: str
    new: str
    old: str
    has_other_length: bool = False


def moved(path: ValuePath, before: Outcome, after: Outcome) -> str:
    """Such as "the final `usage.input` is now `412`, and was `0`"."""
    place, new, old, has_other_length = sides(path, before, after)
    if has_other_length:
        return f"{place} now has {new}, and had {old}"
    return f"{place} is now {new}, and was {old}"


def sides(path: ValuePath, before: Outcome, after: Outcome) -> Sides:
    """The outermost difference on the path, or else the first below it."""
    old, new = ({str(path[0]): value_at(it, path[:1])} for it in (before, after))
    ends = range(1, len(path))
    path = path[: next((n for n in ends if not _line_up(old, new, path[:n])), len(path))]
    found = gap(part_at(new, path), part_at(old, path), path)
    if found and found.items:
        path, [first, *others] = found.path[:-1], found.got or found.wanted
        now, was = (part_at(it, path) or () for it in (new, old))
        if now and was:
            which = f"{code(first)} and {len(others):,} more are" if others else f"{code(first)} is"
            fate = f" ({which} {'new' if found.got else 'missing'})"
            return Sides(_place(path), count(len(now), "item") + fate, f"{len(was):,}", True)
    elif found:
        path = found.path
    path = path[:-1] if path[-1] == BYTES else path
    return Sides(_place(path), *_both(part_at(new, path), part_at(old, path)))


def value_at(outcome: Observed, path: ValuePath | None) -> Json:
    """A path may come from anyone's file."""
    return (
        part_at(getattr(outcome, str(path[0])), path[1:]) if path and path[0] in OBSERVED else None
    )


def of_contrasts(contrasts: Sequence[Contrast], before: Outcome, after: Outcome) -> str:
    """All of one field."""
    if contrasts[0].field == ERROR_FIELDS:
        paths = [each.candidate for each in contrasts if each.candidate]
        clauses = [moved(path, before, after) for path in paths[:_MOST_PARTS]]
        return "; ".join(clauses) + _MORE * (len(paths) > _MOST_PARTS)
    if contrasts[0].field != LOG:
        return _printed(contrasts, before, after)
    gone = [it for it in contrasts if it.candidate is None]
    if gone and (new := [it for it in contrasts if it.baseline is None]):
        now, was = _request(after, new[0].candidate), _request(before, gone[0].baseline)
        return f"a call now sends {now} in place of {was}"
    # A header that differs in every request is named once.
    first = {subject_of(it, before, after): it for it in reversed(contrasts)}.values()
    named = [it for it in contrasts if it in first][:_MOST_PARTS]
    clauses = [_of_request(each, before, after) for each in named]
    return "; ".join(dict.fromkeys(clauses)) + _MORE * (len(contrasts) > len(named))


def subject_of(contrast: Contrast, before: Outcome, after: Outcome) -> str:
    """Equal for the contrasts of one cause."""
    path = contrast.candidate or contrast.baseline or ()
    if contrast.field == ERROR_FIELDS:
        return " ".join(names_in(path[1:2]))
    if contrast.field != LOG or path[2:]:
        return " ".join(names_in(path[2:]))
    request = value_at(after if contrast.candidate else before, path)
    return f"{part_at(request, ('method',))} {request_name(request)}"


def code(value: Json, other: Json = None) -> str:
    """As JSON, from shortly before the place where it parts from the other."""
    if digest := digest_in(value):
        return in_words(digest)
    if (data := part_at(value, (BYTES,))) is not None:
        return f"the bytes {code(data, part_at(other, (BYTES,)))}"
    text = _json(value)
    start = max(shared_start(text, _json(other)) - _CONTEXT, 0) if len(text) > _LONGEST else 0
    return set_off("…" * bool(start) + text[start:])


def set_off(text: str) -> str:
    return "`" + clip(text, _LONGEST).replace("`", "\\u0060") + "`"


def _json(value: Json) -> str:
    return json.dumps(json.loads(fingerprint(value)), ensure_ascii=False, separators=(",", ":"))


def _both(new: Json, old: Json) -> tuple[str, str]:
    return "missing" if new is None else code(new, old), "missing" if old is None else code(
        old, new
    )


def _line_up(old: Json, new: Json, path: ValuePath) -> bool:
    one, other = part_at(old, path), part_at(new, path)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other)
    return isinstance(one, dict) and isinstance(other, dict) and not is_digest(one)


def _keys(path: Sequence[str | int]) -> str:
    return set_off(path_text(path))


def _place(path: ValuePath) -> str:
    field, *keys = path
    if field == "result" and keys:
        return f"the final {_keys(keys)}"
    whole = OBSERVED[str(field)].noun if field in OBSERVED else "a value"
    if field == "delivered":
        whole = "what the caller gets"
    if keys and isinstance(number := keys[0], int):
        whole = f"item {number + 1}" if field == "delivered" else f"part {number + 1} of {whole}"
        del keys[0]
    return f"{_keys(keys)} in {whole}" if keys else whole


def _request(outcome: Outcome, path: ValuePath | None) -> str:
    request = value_at(outcome, path and path[:2])
    method, where = (part_at(request, (key,)) for key in ("method", "path"))
    name = request_name(request)
    if where is None:
        return (
            f"the message {set_off(name)}"
            if name
            else f"the message {code(part_at(request, ('body',)))}"
        )
    return set_off(f"{method} {where}") + f" for {set_off(name)}" * bool(name)


def _of_request(contrast: Contrast, before: Outcome, after: Outcome) -> str:
    old, new = contrast.baseline, contrast.candidate
    if not (old and new):
        return (
            f"a call now also sends {_request(after, new)}"
            if new
            else f"a call no longer sends {_request(before, old)}"
        )
    if not new[2:]:
        return f"a call now sends {_request(after, new)} earlier among its requests"
    part, *keys = new[2:]
    what = _REQUEST_PARTS.get(str(part), "{}").format(_keys(keys)) if keys else f"the {part}"
    now, was = _both(value_at(after, new), value_at(before, old))
    if now == was:  # One of them is null, and the other absent.
        holder = value_at(after, new[:-1])
        now, was = (
            ("`null`", was) if isinstance(holder, dict) and new[-1] in holder else (now, "`null`")
        )
    return f"{what} of {_request(after, new)} is now {now}, and was {was}"


def _printed(contrasts: Sequence[Contrast], before: Outcome, after: Outcome) -> str:
    new = [set_off(str(value_at(after, it.candidate))) for it in contrasts if it.candidate]
    old = [set_off(str(value_at(before, it.baseline))) for it in contrasts if it.baseline]
    more = " and more" * (len(new or old) > 1)
    if not new:
        return f"a call no longer prints {old[0]}{more}"
    return f"a call now prints {new[0]}{more}" + (f" in place of {old[0]}" if old else "")
