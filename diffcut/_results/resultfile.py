"""A result as the bytes of its file, and back. A file may come from anyone, so all is checked."""

import codecs
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, structs

from diffcut._common.errors import UsageError
from diffcut._common.limits import NESTING
from diffcut._common.values import is_deeper, json_without_commands
from diffcut._judge.results import ProjectSweep, Result, Results, Saved, Verification
from diffcut._model.observed import OBSERVED
from diffcut._model.records import SCHEMA, SIDES, Control, Flip, Outcome, Row
from diffcut._model.verdicts import Side
from diffcut._results import earlier_files
from diffcut._results.patches import Patcher, PatchError
from diffcut._results.short_outcomes import Restorer, Shortener, SidePatches
from diffcut._system.text_files import NotTextError, as_utf8

T = TypeVar("T")

_ONE_ITEM_A_LINE = ("excluded", "streams", "findings")
# Legal in JSON as they are, but a terminal or an editor would act on them.
_CONTROLS = re.compile("[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_PAIR: tuple[Side, ...] = ("baseline", "candidate")
_DEEPEST = NESTING + 1  # An observation, inside `delivered` or `notes`.
_LONGEST_CAUSE = 200
_HINT = "Give a file that `--output` or `--format json` wrote, or measure again."

_dump = msgspec.json.Encoder().encode


def encode(saved: Saved, *, is_short: bool = False) -> Iterator[bytes]:
    """The JSON in pieces, none larger than a row. In the short form, long values are patches."""
    yield from _object(saved, b"", is_short)
    yield b"\n"


def _object(saved: Saved, indent: bytes, is_short: bool) -> Iterator[bytes]:
    shorten: Callable[[Row | Control], object] = Shortener() if is_short else lambda it: it
    fields = {key: value for key, value in structs.asdict(saved).items() if value is not None}
    # What is computed is written for other programs to read. diffcut computes it again.
    if isinstance(saved, Verification):
        fields = {"outcome": saved.outcome, **fields}
    if isinstance(saved, Results):
        fields["results"] = fields.pop("results")
    else:
        fields["findings"], fields["rows"] = saved.findings, fields.pop("rows")
    inner = indent + b"  "
    for index, (key, value) in enumerate(fields.items()):
        yield b'%s\n%s"%s": ' % (b"," if index else b"{", inner, key.encode())
        if key == "flips":
            yield from _array((_flip(flip, shorten) for flip in value), inner)
        elif key == "results":
            yield from _array((_object(it, inner + b"  ", is_short) for it in value), inner)
        elif key in ("controls", "rows"):
            yield from _array(([_line(shorten(item))] for item in value), inner)
        elif key in _ONE_ITEM_A_LINE:
            yield from _array(([_line(item)] for item in value), inner)
        else:
            yield _line(value)
    yield b"\n%s}" % indent


def _flip(flip: Flip, shorten: Callable[[Row], object]) -> Iterator[bytes]:
    head = {key: value for key, value in structs.asdict(flip).items() if key != "rows"}
    yield _line(head).removesuffix(b"}") + b', "rows": '
    yield from _array(([_line(shorten(row))] for row in flip.rows), b"    ")
    yield b"}"


def _array(items: Iterable[Iterable[bytes]], indent: bytes) -> Iterator[bytes]:
    opening = b"["
    for pieces in items:
        yield b"%s\n  %s" % (opening, indent)
        yield from pieces
        opening = b","
    yield b"[]" if opening == b"[" else b"\n%s]" % indent


def _line(value: object) -> bytes:
    try:
        line = msgspec.json.format(_dump(value), indent=0)
    except UnicodeEncodeError:  # A file name that is not UTF-8 must not cost the measurement.
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return _line(json.loads(_SURROGATES.sub("\ufffd", text)))
    if line.isascii() and b"\x7f" not in line and b"##[" not in line:
        return line
    text = _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line.decode())
    return json_without_commands(text).encode()


def decode(data: bytes, name: str) -> Saved:
    """The result in a file's bytes. `name` stands for the file in messages."""
    try:
        fields = _parse(_json_in(data), dict[str, Raw], "$")
        _check_schema(fields, name)
        del fields["schema"]  # Schema 1 is schema 2 without patches, so it needs no more than this.
        return _Reader().results(fields) if "results" in fields else _Reader().result(fields)
    except _Fault as fault:
        cause = str(fault)
    except (NotTextError, UnicodeError):
        cause = "its text is neither UTF-8 nor UTF-16"
    except RecursionError:
        cause = f"it is nested more than {NESTING} levels deep"
    raise UsageError(f"{name} is not a valid result file: {cause}.", _HINT)


class _Fault(Exception):
    """What is wrong with a file, and at which key."""


def _json_in(data: bytes) -> bytes | memoryview:
    """A view, since the file may be large."""
    data = as_utf8(data)
    if not data or data.isspace():
        raise _Fault("it is empty")
    return memoryview(data)[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data


def _parse(data: Any, kind: type[T], key: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        cause, found, below = str(error).rpartition(" - at `$")
        if not found:
            cause, below = below, "`"
        cause = cause[0].lower() + cause[1:_LONGEST_CAUSE]
        raise _Fault(f"{cause}, at `{key}{below}") from None
    except msgspec.DecodeError as error:
        cause = "it ends too early" if "truncated" in str(error) else str(error)
        raise _Fault(cause if key == "$" else f"{cause}, counted from `{key}`") from None


def _check_schema(fields: dict[str, Raw], name: str) -> None:
    """Comes first, since a later schema may differ in any other key."""
    if "schema" not in fields:
        raise _Fault("it has no `schema` key")
    schema = _parse(fields["schema"], int, "$.schema")
    if schema > SCHEMA:
        raise UsageError(
            f"{name} has `schema` {schema}, and this diffcut reads up to {SCHEMA}.",
            "Upgrade diffcut to open it.",
        )
    if schema < 1:
        raise _Fault("`$.schema` must be 1 or more")


class _Reader:
    """Decodes a row at a time, and keeps one copy of each value that it has met."""

    def __init__(self) -> None:
        self._values: dict[tuple[type, bytes], Any] = {}
        self._names: dict[str | None, Any] = {}
        self._patcher = Patcher()
        self._restore = Restorer(self._patcher)

    def results(self, fields: dict[str, Raw]) -> Verification | ProjectSweep:
        results = _parse(fields.pop("results"), list[dict[str, Raw]], "$.results")
        read = [self.result(each, f"$.results[{index}]") for index, each in enumerate(results)]
        are_sweeps = "outcome" not in fields and any(each.build for each in read)
        if any(bool(r.build) != are_sweeps or r.flips is not None or r.plan.shard for r in read):
            kind = "sweeps" if are_sweeps else "comparisons"
            raise _Fault(f"`$.results` must hold only whole {kind}")
        if are_sweeps:
            return structs.replace(_parse(_dump(fields), ProjectSweep, "$"), results=read)
        verification = structs.replace(_parse(_dump(fields), Verification, "$"), results=read)
        if not read and bytes(fields.get("outcome", b"")) != _dump(verification.outcome):
            raise _Fault("`$.results` is empty")
        return verification

    def result(self, fields: dict[str, Raw], key: str = "$") -> Result:
        rows, flips = fields.pop("rows", b"[]"), fields.pop("flips", b"null")
        fields.pop("schema", None)
        self._restore = Restorer(self._patcher)
        result = earlier_files.with_typed_facts(_parse(_dump(fields), Result, key))
        sides = _sides(result)
        if sides not in (_PAIR, (*_PAIR, "release"), ("build",)):
            raise _Fault("it must have `baseline` and `candidate`, or `build` alone")
        if (shard := result.plan.shard) and not 1 <= shard[0] <= shard[1]:
            raise _Fault(f"`{key}.plan.shard` must be [I, N], with I from 1 to N")
        self._shared(result.probe.terminal, f"{key}.probe", "terminal")
        self._shared(result.probe.failure, f"{key}.probe", "failure")
        texts = _parse(fields.get("controls", b"[]"), list[Raw], f"{key}.controls")
        controls = tuple(
            structs.replace(control, **self._outcomes(control, raw, f"{key}.controls[{index}]"))
            for index, (control, raw) in enumerate(zip(result.controls, texts, strict=True))
        )
        is_bisection = bytes(flips) != b"null"
        # A search leaves the third side out where the other two agree, and a flip's rows have
        # only its two releases.
        shapes = [sides, _PAIR] if is_bisection or key != "$" else [sides]
        return structs.replace(
            result,
            controls=controls,
            flips=list(self._flips(flips, shapes)) if is_bisection else None,
            rows=self._rows(rows, shapes, key),
        )

    def _flips(self, data: Raw | bytes, shapes: list[tuple[Side, ...]]) -> Iterator[Flip]:
        for index, fields in enumerate(_parse(data, list[dict[str, Raw]], "$.flips")):
            key = f"$.flips[{index}]"
            rows = self._rows(fields.pop("rows", b"[]"), shapes, key)
            yield structs.replace(_parse(_dump(fields), Flip, key), rows=rows)

    def _rows(self, data: Raw | bytes, shapes: list[tuple[Side, ...]], owner: str) -> list[Row]:
        rows: dict[str, Row] = {}
        name = self._names.setdefault
        for index, raw in enumerate(_parse(data, list[Raw], f"{owner}.rows")):
            key = f"{owner}.rows[{index}]"
            row = _parse(raw, Row, key)
            _check_row(row, shapes, key)
            if (cut := row.id) in rows:
                raise _Fault(f"`{key}` is the same cut as an earlier row")
            rows[cut] = structs.replace(
                row,
                stream=name(row.stream, row.stream),
                spelling=name(row.spelling, row.spelling),
                where=name(row.where, row.where),
                place=row.place or earlier_files.place_of(row.where),
                **self._outcomes(row, raw, key),
            )
        return list(rows.values())

    def _outcomes(self, holder: Row | Control, raw: Raw, key: str) -> dict[str, Outcome]:
        patches, found = _parse(raw, SidePatches, key), {}
        for side in _sides(holder):
            outcome = self._outcome(getattr(holder, side), f"{key}.{side}")
            try:
                found[str(side)] = self._restore(holder, side, outcome, patches)
            except PatchError as error:
                raise _Fault(f"a patch in `{key}.{side}` {error}") from None
        return found

    def _outcome(self, outcome: Outcome, key: str) -> Outcome:
        shared = {
            field: self._shared(value, key, field)
            for field in (*OBSERVED, "reason")
            if (value := getattr(outcome, field)) is not None
        }
        return structs.replace(outcome, **shared, cause=earlier_files.cause_of(outcome))

    def _shared(self, value: T, owner: str, field: str) -> T:
        # Keyed by its text, since Python would call `true`, `1` and `1.0` equal.
        text = _dump(value)
        key = (type(value), text if len(text) < 32 else hashlib.sha256(text).digest())
        if key not in self._values:
            if text.count(b"[") + text.count(b"{") > _DEEPEST and is_deeper(value, _DEEPEST):
                raise _Fault(f"`{owner}.{field}` is nested more than {NESTING} levels deep")
            self._values[key] = value
        known: T = self._values[key]
        return known


def _sides(holder: Result | Row | Control) -> tuple[Side, ...]:
    return tuple([side for side in SIDES if getattr(holder, side) is not None])


def _check_row(row: Row, shapes: list[tuple[Side, ...]], key: str) -> None:
    if (sides := _sides(row)) not in shapes:
        found, wanted = " and ".join(sides) or "no side", " and ".join(shapes[0])
        raise _Fault(f"`{key}` has {found}, but the result has {wanted}")
    if row.build is None and row.change is None:
        raise _Fault(f"`{key}` compares two builds but has no `change`")
    if row.build is not None and row.change is not None:
        raise _Fault(f"`{key}` has one build but also a `change`")
    if row.k > row.of:
        raise _Fault(f"`{key}.k` is greater than its `of`")
