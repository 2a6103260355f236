"""Why a run ended as it did, where its observed values do not show that."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

ReasonKind: TypeAlias = Literal[
    "killed",
    "reconnect-loop",
    "still-reading",
    "no-timeout",
    "past-timeout",
    "exit-status",
    "signal",
    "closed-channel",
    "exit-call",
    "unhandled-rejection",
    "uncaught-exception",
    "own-code",
    "other",
]


class _Words(NamedTuple):
    """Each has `{}` where the detail goes."""

    sentence: str
    brief: str = ""
    """Beside words that already say how the run ended, if the sentence is too long there."""
    in_id: str = "{}"
    """For a crash. Projects list the ids of findings, so this never changes."""


_REASONS: dict[ReasonKind, _Words] = {
    "killed": _Words("it had to be killed"),
    "reconnect-loop": _Words("it asked for the stream more than {} times"),
    "still-reading": _Words(
        "it was still reading the large event when its time was up",
        "still reading the large event when its time was up",
    ),
    "no-timeout": _Words(
        "it was still waiting, and the probe gave it no timeout",
        "still waiting, and the probe gave it no timeout",
    ),
    "past-timeout": _Words(
        "it was still waiting at twice its timeout", "still waiting at twice its timeout"
    ),
    "exit-status": _Words(
        "the process exited with status {}", in_id="the process exited with status"
    ),
    "signal": _Words("the process died of a signal ({})", in_id="the process died of a signal {}"),
    "closed-channel": _Words(
        "the process closed its channel", in_id="the process closed its channel"
    ),
    "exit-call": _Words("it called sys.exit({})", in_id="it called sys.exit({})"),
    "unhandled-rejection": _Words("unhandled rejection: {}", in_id="unhandled rejection: {}"),
    "uncaught-exception": _Words("uncaught exception: {}", in_id="uncaught exception: {}"),
    "own-code": _Words("its own code failed: {}", "{}"),
    "other": _Words("{}"),
}


class Reason(Struct, frozen=True, omit_defaults=True):
    """Why a run crashed or was killed."""

    kind: ReasonKind
    detail: str = ""
    """A number or an exception. For `other`, on which no rule depends, it is the whole sentence."""

    def __str__(self) -> str:
        return _REASONS[self.kind].sentence.format(self.detail)

    @property
    def brief(self) -> str:
        return _REASONS[self.kind].brief.format(self.detail) or str(self)

    @property
    def in_id(self) -> str:
        return _REASONS[self.kind].in_id.format(self.detail)
