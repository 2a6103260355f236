"""Replacing the credentials in a result. Its verdicts, offsets and names stay as they are."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, structs

from diffcut._common.values import Json
from diffcut._judge.results import Saved
from diffcut._model.observed import OBSERVED, Raised
from diffcut._model.reasons import Reason
from diffcut._model.records import SIDES, Control, Row
from diffcut._secrets.known import SECRETS
from diffcut._streams.credentials import hide_body, learn_body

S = TypeVar("S", bound=Saved)

# Ids, shards and accepted findings depend on these, and none is free text.
_NAMES = {
    *("name", "stream", "spelling", "transport", "ecosystem", "guard", "accept", "unseen"),
    *("version", "latest", "before", "after", "measured", "steps"),
    *("start", "untried_names"),
    *("sha256", "digest", "contents", "commit", "diffcut", "created"),
}
_OF_AN_OUTCOME = (*OBSERVED, "reason", "cause")
_REMEMBERED = 8


def without_secrets(saved: S) -> S:
    SECRETS.learn_variables()
    parts = [*_parts(saved)]
    commands = [value for field, value in parts if field == "command"]
    for command in commands:
        _hidden_command(command)  # To learn what it holds.
    parts = [(field, value) for field, value in parts if field != "command"]
    hidden = {}
    if [*_suspects(parts)]:
        # Once more, since a credential may stand before the place that gives it away.
        hidden = {id(value): _hidden(value) for value in _suspects(parts)}
    hidden |= {id(old): new for old in commands if (new := _hidden_command(old)) != old}
    return cast("S", _rebuilt(saved, hidden)) if hidden else saved


def _parts(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Each text, body and observed value, with the name of its field."""
    is_list = value and isinstance(value, list | tuple)
    if is_list and isinstance(value[0], Row | Control):
        for side in SIDES:
            outcomes = [*filter(None, map(attrgetter(side), reversed(value)))]
            for name in _OF_AN_OUTCOME:
                distinct = {id(each): each for each in map(attrgetter(name), outcomes) if each}
                yield from ((name, each) for each in distinct.values() if not isinstance(each, int))
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            if name not in _NAMES:
                yield from _parts(getattr(value, name), name)
    elif is_list and (isinstance(value, tuple) or isinstance(value[0], Struct)):
        for item in value:
            yield from _parts(item, field)
    elif value and isinstance(value, str | bytes | list | dict):
        yield field, value


def _suspects(parts: list[tuple[str, Any]]) -> Iterator[Any]:
    """A shorter cut mostly shows the start of what a longer one showed, so few need a search."""
    clean: dict[str, list[bytes]] = defaultdict(list)
    for field, value in parts:
        data = value if isinstance(value, bytes) else _encoded(value)
        start = data.rstrip(b'"]}')
        if not any(each.startswith(start) for each in clean[field]):
            learnt = SECRETS.learn(value) if isinstance(value, str) else learn_body(SECRETS, data)
            if SECRETS.holds(learnt):
                yield value
            else:
                clean[field] = [data, *clean[field][:_REMEMBERED]]


def _hidden_command(command: str) -> str:
    """By words, as a shell's quotes may stand between a name and its value."""
    with suppress(ValueError):
        words = shlex.split(command)
        if (hidden := [*map(SECRETS.hide, words)]) != words:
            command = shlex.join(hidden)
    return SECRETS.hide(command)


def _encoded(value: Json) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        return ascii(value).encode()


def _hidden(value: Any) -> Any:
    if isinstance(value, str):
        return SECRETS.hide(value)
    if isinstance(value, bytes):
        return hide_body(SECRETS, value)
    if isinstance(value, Raised):
        return Raised(*(_hidden(each) for each in structs.astuple(value)))
    if isinstance(value, Reason):
        return structs.replace(value, detail=_hidden(value.detail))
    # As JSON, a value stands beside its name, and the pieces of an answer stand in a row.
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(hide_body(SECRETS, _encoded(value)))
    # A mask fell on the JSON's own syntax.
    if isinstance(value, dict):
        return {SECRETS.hide(key): _hidden(item) for key, item in value.items()}
    return [_hidden(item) for item in value] if isinstance(value, list) else value


def _rebuilt(value: Any, hidden: dict[int, Any]) -> Any:
    if id(value) in hidden:
        return hidden[id(value)]
    if isinstance(value, Struct):
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        changed = {
            name: new
            for name, old in fields
            if old and name not in _NAMES and (new := _rebuilt(old, hidden)) is not old
        }
        return structs.replace(value, **changed) if changed else value
    if isinstance(value, tuple) or (isinstance(value, list) and isinstance(value[0], Struct)):
        return type(value)(item and _rebuilt(item, hidden) for item in value)
    return value
