"""What diffcut and a supervisor tell each other."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Limit = Literal["time", "log", "scratch", "memory", "processes", "threads", "disk"]


class Policy(NamedTuple):
    """Each path stands for all that lies below it."""

    read: Sequence[str]
    write: Sequence[str]
    limits: Mapping[Limit, float]
    """The most of each, in seconds, bytes or a number. For `disk`, the least that stays free."""
    append: Sequence[str] = ()
    """Where it may write to files, but not replace or link them, as diffcut opens them by name."""
    forks_workers: bool = False
    """Whether each child of the command has the limit of memory to itself."""
    only_port: int | None = None
    """The one port that diffcut will ever open to it, if that is known from the start."""
    seconds_spent: float = 0
    """What earlier commands have used of the limit of time."""


class Means(NamedTuple):
    """What this machine can confine with. With none of it, a command is only watched."""

    landlock: int = 0
    """The version of Landlock's interface. It is used together with seccomp, or not at all."""
    namespaces: bool = False
    seatbelt: bool = False
    why_not: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        on_linux = ("landlock", "seccomp") * bool(self.landlock)
        return on_linux + ("namespaces",) * self.namespaces + ("seatbelt",) * self.seatbelt


class Command(NamedTuple):
    """It comes with descriptors: the table of open ports, and those that become 0, 1, 2 and on."""

    argv: Sequence[str]
    cwd: str
    variables: Mapping[str, str]
    policy: Policy
    means: Means
