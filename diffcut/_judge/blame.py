"""Whose fault an exception is: the probe's, the client's own code's, or nobody's.

Only the last kind is a client's report of a cut. The workers say where each exception was raised,
and the rules for both languages are here. The messages matched below are the runtimes' own, for
errors that have no type to themselves. What an SDK writes in a message decides nothing.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from diffcut._model.reasons import Reason

_MISTAKES = re.compile(
    r"(Name|UnboundLocal|Reference|Attribute|Type|Key|Index|Value|Range|ZeroDivision|Import"
    r"|ModuleNotFound)Error|Stop(Async)?Iteration"
)
_UNKNOWN_NAME = ("NameError", "UnboundLocalError", "ReferenceError")
_EXHAUSTED = ("MemoryError", "RecursionError", "SystemError")
_BROKEN_CODE = {
    "ImportError": "",
    "ModuleNotFoundError": "",
    # A missing attribute of None or of plain data comes from what the stream held, not a typo.
    "AttributeError": r"\A(?!'(NoneType|str|bytes|int|float|bool|list|dict)' object)",
    "TypeError": r"\(\) (missing|takes|got)|is not a (function|constructor)\Z|is not callable",
    "RangeError": r"Maximum call stack|Invalid (string|array) length|allocation failed",
}
_WRONG_CALL = re.compile(r"(Type|Value|Validation|Zod|Attribute|NotImplemented)Error")
DENIAL = re.compile(r"\[Errno (1|13)\]|\b(EACCES|EPERM)\b|(?i:permission denied \(os error 13\))")
"""How the runtimes word what the operating system has refused."""
_TIMEOUT = re.compile(r"time[d\s_-]*out|deadline", re.IGNORECASE)


class Thrown(Struct, frozen=True):
    """One exception, as a worker describes it. envs/README.md explains the fields."""

    type: str
    message: str = ""
    code: str | int | None = None
    link: Literal["own", "cause", "context"] = "own"
    builtin: bool = False
    line: int | None = None
    deliberate: bool = False
    feeding: bool = False


class Blame(NamedTuple):
    probe: str | None = None
    """How the probe's own code failed, if it did."""
    client: Reason | None = None
    """How the client's own code failed, if it did."""
    is_timeout: bool = False
    origin: Literal["probe", "call", "client"] = "client"
    """Where it was raised. `call` is inside the client, with a type that suggests a wrong call."""
    messages: tuple[str, ...] = ()
    """Of the exceptions and their causes, all of which the caller can read."""
    denied: str | None = None
    """The one of those that tells of a refusal by the operating system."""
    is_mistake: bool = False
    """Whether the client let out an error that it did not mean to raise, such as a `KeyError`."""


def blame(trace: Sequence[Thrown]) -> Blame:
    """`trace` has the exceptions with which a replay ended, each followed by what led to it."""
    if not trace:
        return Blame()
    probe = (f"the probe failed at line {t.line}: {_text(t)}" for t in trace if _is_mistake(t))
    client = (Reason("own-code", _text(t)) for t in trace if _is_broken_code(t))
    first = trace[0]
    return Blame(
        next(probe, None),
        next(client, None),
        is_timeout=any(names_a_timeout(f"{each.type} {each.code}") for each in trace),
        origin="probe" if first.line else "call" if _WRONG_CALL.search(first.type) else "client",
        messages=tuple(each.message for each in trace),
        denied=next(filter(DENIAL.search, map(_with_code, trace)), None),
        # A client may put each error into a class of its own, and add nothing.
        is_mistake=any(
            _is_accident(each) and each.link != "context" and each.message == first.message
            for each in trace[:2]
        ),
    )


def names_a_timeout(name: str) -> bool:
    return _TIMEOUT.search(name) is not None


def _is_mistake(thrown: Thrown) -> bool:
    if thrown.line is None or thrown.deliberate or not thrown.builtin or thrown.link == "context":
        return False
    # A probe that plays the model in process lets it fail by running out of `cut.events`.
    if thrown.feeding and thrown.type in ("IndexError", "StopIteration"):
        return False
    return _MISTAKES.fullmatch(thrown.type) is not None


def _is_accident(thrown: Thrown) -> bool:
    """A `ValueError` is what a parser raises on purpose."""
    if thrown.line is not None or not thrown.builtin or thrown.type == "ValueError":
        return False
    is_slip = _MISTAKES.fullmatch(thrown.type) and not thrown.deliberate
    return bool(is_slip) or thrown.type == "AssertionError"


def _is_broken_code(thrown: Thrown) -> bool:
    if not thrown.builtin or (thrown.line and thrown.deliberate) or thrown.link == "context":
        return False
    if thrown.type in _UNKNOWN_NAME:
        return True
    if thrown.link == "cause":  # To turn a parser's overflow into a proper error is sound.
        return False
    if thrown.type in _EXHAUSTED:
        return True
    pattern = None if thrown.deliberate else _BROKEN_CODE.get(thrown.type)
    return pattern is not None and re.search(pattern, thrown.message) is not None


def _text(thrown: Thrown) -> str:
    return f"{thrown.type}: {thrown.message}" if thrown.message else thrown.type


def _with_code(thrown: Thrown) -> str:
    code = str(thrown.code or "")
    return _text(thrown) + f" ({code})" * (code not in thrown.message)
