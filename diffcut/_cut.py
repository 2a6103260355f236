"""The type of a probe's argument. The worker in envs/ supplies the object itself."""

from typing import Any, Protocol


class Cut(Protocol):
    """One run of a stream, whole or cut, as a probe's `replay` sees it."""

    @property
    def url(self) -> str:
        """The base URL of this cut's server. Any path below it gets the stream."""

    @property
    def command(self) -> str:
        """With `transport = "stdio"`, the path of the program to start, in place of a URL."""

    @property
    def timeout(self) -> float:
        """Seconds to give the SDK."""

    @property
    def events(self) -> list[Any]:
        """The prefix's payloads, parsed where they are JSON, for probes with `wire = false`."""

    @property
    def aborted(self) -> bool:
        """Whether the abort ending wants the consumer to stop now."""

    def deliver(self, item: object) -> None:
        """The consumer was handed this item. Once `aborted` is true, this raises."""

    def content(self, value: object) -> None:
        """What the consumer has been shown so far. The last call counts."""

    def saved(self, value: object) -> None:
        """What was persisted, in the same form as the content."""

    def note(self, name: str, value: object) -> None:
        """A further column, such as whether a callback fired."""

    def violate(self, reason: str) -> None:
        """An invariant of the probe's own does not hold."""
