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
        """The payloads before the cut, parsed where they are JSON, for `wire = false`."""

    @property
    def aborted(self) -> bool:
        """Whether the abort ending wants the probe to stop now."""

    def deliver(self, item: object) -> None:
        """Call it with each whole item that the SDK hands over. Once `aborted`, this raises."""

    def result(self, value: object) -> None:
        """Call it with what the SDK assembles at the end, such as a final message."""

    def content(self, value: object) -> None:
        """Call it with all that a user has been shown so far. The last call counts."""

    def saved(self, value: object) -> None:
        """Call it with what the SDK has stored, such as a history, in the content's form."""

    def note(self, name: str, value: object) -> None:
        """Record anything else to compare, such as whether a callback fired."""

    def violate(self, reason: str) -> None:
        """Say that a rule which the probe checks does not hold."""
