"""What one run of a probe showed, before any judgement."""

from collections.abc import Callable

from diffcut._judge.blame import Blame
from diffcut._judge.noise import without_durations
from diffcut._model.result import OBSERVED, Observed, Raised
from diffcut._model.values import Json, canonical, same


class Observation(Observed, frozen=True, gc=False):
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
    blame: Blame = Blame()
    before_request: bool = False
    """Whether the client failed before it had asked for the stream, so that no cut can matter."""
    announced: bool = False
    """Whether it settled with a value that the probe lists under `failure`."""

    @property
    def hung(self) -> bool:
        return self.killed is not None or self.waited_out

    @property
    def failure(self) -> str | None:
        """How it raised, hung, crashed or announced a failure, if it did."""
        if self.unmeasured:
            return self.unmeasured
        how = self.crash or self.killed
        if not how and self.error:
            how = f"it raised {describe(self.error)}"
        if not how and self.waited_out:
            how = "it waited out its timeout"
        if not how and self.announced:
            how = f"it settled with {canonical(self.settled).decode()}, which means a failure"
        return f"before it requested the stream, {how}" if self.before_request else how


def describe(error: Raised) -> str:
    return f"{error.type}: {error.message}" if error.message else error.type


def differences(left: Observed, right: Observed) -> tuple[str, ...]:
    """The observed fields that differ. Durations do not count; ports and paths are gone by now."""
    return tuple(
        name
        for name in OBSERVED
        if not _LOOSELY.get(name, same)(getattr(left, name), getattr(right, name))
    )


def _same_error(left: Raised | None, right: Raised | None) -> bool:
    if left is None or right is None or left == right:
        return left == right
    return (left.type, left.code) == (right.type, right.code) and (
        without_durations(left.message) == without_durations(right.message)
    )


def _same_notes(left: Json, right: Json) -> bool:
    texts = (without_durations(canonical(notes).decode()) for notes in (left, right))
    return same(left, right) or len(set(texts)) == 1


_LOOSELY: dict[str, Callable[[Json, Json], bool]] = {"error": _same_error, "notes": _same_notes}
