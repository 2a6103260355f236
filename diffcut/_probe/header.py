"""A probe's PEP 723 block: finding it, and reading its tables key by key."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import compact
from diffcut._common.words import did_you_mean
from diffcut._model.endings import ENDINGS
from diffcut._model.records import Ending, TransportName
from diffcut._model.transport_traits import TRANSPORT_TRAITS
from diffcut._probe.probe import Later
from diffcut._streams.payloads import check_nesting, too_deep
from diffcut._system.text_files import about


class ProbeLanguage(NamedTuple):
    comment: str
    requires: str
    manifest: str | None = None
    """The file that says how the modules below it are read."""


CALL_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]*"
LANGUAGES = {
    ".py": ProbeLanguage("#", "requires-python"),
    ".mjs": ProbeLanguage("//", "requires-node", "package.json"),
}
SUFFIXES = {".py": "pypi", ".mjs": "npm"}
"""A probe's suffix says which registry its package is on."""


class Key(NamedTuple):
    type: object
    wanted: str
    """The type, as an error message puts it."""
    meaning: str = ""
    """For the reference."""

    def means(self, meaning: str) -> "Key":
        return self._replace(meaning=meaning)


_Word = Annotated[str, Meta(pattern=r"\S")]
HeaderValue = Annotated[str, Meta(pattern=r"\A(?:[!-~](?:[ -~]*[!-~])?)?\Z")]
TEXT = Key(_Word, "a string that is not empty")
FLAG = Key(bool, "true or false")
TABLE = Key(dict[str, Any], "a table")
TEXTS = Key(tuple[_Word, ...], 'an array of strings, such as ["a", "b"]')
_ITEM = Key(Annotated[str, Meta(min_length=1)] | dict[str, Any], "a table or a string")
_CallName = Annotated[str, Meta(pattern=rf"\A{CALL_NAME}\Z")]
_ENDINGS = Key(
    Annotated[tuple[Ending, ...], Meta(min_length=1)],
    f"an array of one or more of {', '.join(map(json.dumps, ENDINGS))}",
)
_TIMEOUT = Key(
    Annotated[float, Meta(gt=0, le=limits.TIMEOUT_SECONDS)],
    f"a number of seconds above 0 and up to {limits.TIMEOUT_SECONDS}",
)
KEYS = {
    "package": TEXT.means("The package to measure."),
    "description": TEXT.means("One line about the probe."),
    "imports": TEXTS.means("Local folders and files that the probe may import."),
    "transport": Key(
        TransportName,
        f"one of {', '.join(map(json.dumps, TRANSPORT_TRAITS))}",
        '`"http"` (the default), `"http2"`, `"grpc"`, `"websocket"` or `"stdio"`.',
    ),
    "streams": TEXTS.means("The recordings to replay, as paths, globs or `stock:NAME`."),
    "events": Key(
        Annotated[tuple[Any, ...], Meta(min_length=1)],
        "an array of one item or more",
        "A stream written in the header itself.",
    ),
    "conversation": TEXT.means("A HAR file or a cassette to replay request by request."),
    "body": FLAG.means("`true` sends each stream as a plain body, even if it has events."),
    "error_event": _ITEM.means('What the ending `error` sends, such as `{ error = "Busy" }`.'),
    "keep_alive": _ITEM.means("What `trickle` repeats, in place of an SSE comment or a ping."),
    "exclude": TEXTS.means("Globs of streams to leave out."),
    "fails": TEXTS.means("Globs of streams whose right outcome is an error."),
    "terminal": Key(
        tuple[Any, ...],
        "an array",
        "Items that end a run. An entry also matches an object with that `type` or those keys.",
    ),
    "failure": Key(
        tuple[Any, ...],
        'an array, such as ["error"]',
        'Returned values that mean failure, such as `["error"]`.',
    ),
    "endings": _ENDINGS.means("The default for `--endings`."),
    "timeout": _TIMEOUT.means("The seconds in `cut.timeout`, by default 2."),
    "wire": FLAG.means("`false` if the probe hands `cut.events` to the SDK, with no server."),
    "final_event": FLAG.means(
        "`false` if no event tells a client that the answer is complete, as on gRPC."
    ),
    "later": Key(
        Later, '"same", "whole" or "resume"', "What a further request for the stream gets."
    ),
    "edits": Key(
        bool | Literal["named"],
        'true, false or "named"',
        '`false` keeps `verify` from trying edits and a rich stock stream. With `"named"` it '
        "edits only the fields that the change names.",
    ),
    "event_names": TEXT.means("The field of each JSON item that becomes its `event:` line."),
    "done": FLAG.means("`true` ends a stream of JSON items with `data: [DONE]`."),
    "comments": FLAG.means("`true` also cuts after each SSE comment."),
    "placeholders": FLAG.means("`true` fills in every `{{request.…}}`, and `false` none."),
    "content_type": Key(
        Annotated[HeaderValue, Meta(min_length=1)],
        'a content type, such as "text/event-stream"',
        "The response's content type. `application/x-ndjson` sends JSON items as lines.",
    ),
    "replies": Key(
        tuple[dict[str, Any], ...],
        "an array of tables: [[tool.diffcut.replies]]",
        "Answers to other requests.",
    ),
    "calls": Key(
        dict[_CallName, dict[str, Any]],
        "a table for each call, named in letters, digits and dashes: [tool.diffcut.calls.NAME]",
        "Further ways to call the SDK, each with keys of its own.",
    ),
}
_OF_THE_FILE = ("package", "imports", "calls")
STREAM_KEYS = ("streams", "events", "conversation")

_STRING_OR_COMMENT = re.compile(
    r'"{3}(?:[^\\]|\\.?)*?(?:"{3,5}|\Z)|"(?:[^"\\\n]|\\.)*+"?'
    r"|'{3}.*?(?:'{3,5}|\Z)|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)


class Header(NamedTuple):
    dependencies: tuple[str, ...]
    requires: str | None
    keys: Mapping[str, Any]
    """What [tool.diffcut] sets, each value of its key's type."""

    def of_call(self, name: str | None) -> "Header":
        """With the keys of one of its `calls` laid over the file's own."""
        if name is None:
            return self
        calls = self.keys.get("calls", {})
        if name not in calls:
            hint = did_you_mean(name, calls) if calls else f"Drop ':{name}'."
            raise UsageError(f"It has no call named {name!r}.", hint)
        own, keys = calls[name], dict(self.keys)
        if own.keys() & STREAM_KEYS:
            keys = {key: value for key, value in keys.items() if key not in STREAM_KEYS}
        replies = (*own.get("replies", ()), *keys.get("replies", ()))
        return self._replace(keys={**keys, **own, "replies": replies})


def read_header(text: str, language: ProbeLanguage) -> Header:
    document = _parse(_block(text, language.comment))
    if misplaced := sorted(document.keys() & KEYS.keys()):
        raise UsageError(f"'{misplaced[0]}' is in the wrong place.", "Put it under [tool.diffcut].")
    top = checked(document, {"dependencies": TEXTS, language.requires: TEXT, "tool": TABLE})
    table = top.get("tool", {}).get("diffcut")
    if not isinstance(table, dict):
        raise UsageError(
            "The header has no [tool.diffcut] table.", 'Add one, with package = "NAME" in it.'
        )
    if misplaced := sorted(table.keys() & {"dependencies", language.requires}):
        raise UsageError(f"'{misplaced[0]}' is in the wrong place.", "Put it above [tool.diffcut].")
    keys = checked(table, KEYS)
    if "package" not in keys:
        raise UsageError("The header names no package.", 'Add package = "NAME" to [tool.diffcut].')
    of_a_call = {name: key for name, key in KEYS.items() if name not in _OF_THE_FILE}
    for name, call in keys.get("calls", {}).items():
        with about(f"call {name}"):
            keys["calls"][name] = checked(call, of_a_call)
    return Header(top.get("dependencies", ()), top.get(language.requires), keys)


def checked(table: Mapping[str, Any], keys: Mapping[str, Key]) -> dict[str, Any]:
    """The table with each value converted to its key's type."""
    values = {}
    for name, value in table.items():
        if name not in keys:
            raise unknown_key(name, keys)
        try:
            values[name] = msgspec.convert(value, keys[name].type)
        except (msgspec.ValidationError, OverflowError):
            raise UsageError(f"'{name}' has a wrong value.", f"Give {keys[name].wanted}.") from None
        _check_is_json(name, value)
    return values


def unknown_key(name: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"Unknown key {name!r}.", did_you_mean(name, known))


def _check_is_json(name: str, value: object) -> None:
    # Their keys are checked one by one, or are another tool's.
    if name in ("tool", "replies", "calls"):
        return
    try:
        compact(value)
    except (TypeError, ValueError):
        raise UsageError(
            f"'{name}' holds a date, a time or a number that JSON cannot hold.", "Put it in quotes."
        ) from None


def block_lines(lines: list[str], comment: str) -> range:
    """The numbers of the lines between the block's opening and closing lines."""
    opening, closing = f"{comment} /// script", f"{comment} ///"
    starts = [number for number, line in enumerate(lines) if line.rstrip() == opening]
    if not starts:
        raise UsageError(
            f"It has no header: no line reads '{opening}'.",
            "`diffcut new` writes a probe with one.",
        )
    end = None
    for number in range(starts[0] + 1, len(lines)):
        line = lines[number].rstrip()
        if line == closing:
            end = number
        elif not (f"{line} ".startswith(f"{comment} ") if line else end is None):
            break  # Code ends the search. So does a blank line, once the block could be closed.
    if end is None:
        raise UsageError(
            f"The header that starts on line {starts[0] + 1} is not closed.",
            f"Start each of its lines with '{comment} ', and end it with '{closing}'.",
        )
    if len(starts) > 1:
        raise UsageError(f"A second header starts on line {starts[1] + 1}.", "Keep one.")
    return range(starts[0] + 1, end)


def _block(text: str, comment: str) -> str:
    """The block's TOML, placed so that its line numbers are the file's."""
    lines = text.split("\n")
    numbers = block_lines(lines, comment)
    return "\n" * numbers.start + "".join(lines[n][len(comment) + 1 :] + "\n" for n in numbers)


def _parse(toml: str) -> dict[str, Any]:
    # tomllib takes quadratic time over a long dotted key, so those are refused first.
    bare = _STRING_OR_COMMENT.sub("", toml)
    if any(run.count(".") > limits.NESTING for run in re.split("[=,\n]", bare)):
        raise too_deep()
    try:
        document = tomllib.loads(toml)
    except ValueError as error:
        raise UsageError(f"The header is not valid TOML: {error}.", "Correct that line.") from None
    except RecursionError:
        raise too_deep() from None
    check_nesting(document)
    return document
