"""What one run of a probe showed, before any judgement."""

from dataclasses import dataclass, field

from diffcut._core.noise import without_durations
from diffcut._core.result import Outcome, Raised
from diffcut._core.values import Json, canonical, same


@dataclass(frozen=True, slots=True)
class Observation:
    settled: Json = None
    error: Raised | None = None
    delivered: list[Json] = field(default_factory=list)
    content: Json = None
    saved: Json = None
    notes: dict[str, Json] = field(default_factory=dict)
    requests: int = 0
    elapsed_ms: int = 0
    declared_saved: bool = False
    read_timeout: bool = False
    unmeasured: str | None = None
    crash: str | None = None
    killed: str | None = None
    waited_out: bool = False
    violation: str | None = None
    lag: float = 0
    """The longest pause, in seconds, between two of its observations once the stream was sent."""

    @property
    def failure(self) -> str | None:
        """How it raised, hung or crashed, if it did."""
        if self.unmeasured or self.crash or self.killed:
            return self.unmeasured or self.crash or self.killed
        if self.error:
            return f"it raised {describe(self.error)}"
        return "it waited out its timeout" if self.waited_out else None


def describe(error: Raised) -> str:
    return f"{error.type}: {error.message}" if error.message else error.type


def differences(left: Observation | Outcome, right: Observation | Outcome) -> tuple[str, ...]:
    """The observed fields that differ. Durations do not count; ports and paths are gone by now."""
    checks = {
        "settled": same(left.settled, right.settled),
        "error": _same_error(left.error, right.error),
        "delivered": same(left.delivered, right.delivered),
        "content": same(left.content, right.content),
        "saved": same(left.saved, right.saved),
        "notes": same(left.notes, right.notes) or _timeless(left.notes) == _timeless(right.notes),
        "requests": left.requests == right.requests,
    }
    return tuple(name for name, equal in checks.items() if not equal)


def _same_error(left: Raised | None, right: Raised | None) -> bool:
    if left is None or right is None or left == right:
        return left == right
    return (left.type, left.code) == (right.type, right.code) and (
        without_durations(left.message) == without_durations(right.message)
    )


def _timeless(value: Json) -> str:
    return without_durations(canonical(value).decode())
