"""Every failure that diffcut explains, split by whose move is next."""

from typing import ClassVar


class DiffcutError(Exception):
    """A failure with a cause, a next step, and the exit code that the command line gives it."""

    exit_code: ClassVar[int] = 4

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(DiffcutError):
    """Bad usage or a bad input file."""

    exit_code = 2


class UnknownPackageError(UsageError):
    """The registry was asked, and answered that it has no such package."""


class GuardError(DiffcutError):
    """The guard refused, or could not ask the registry."""

    exit_code = 3


class MeasureError(DiffcutError):
    """Nothing could be measured: a build failed, the probe is broken, or no control passed."""

    exit_code = 4


class LimitError(MeasureError):
    """A build or a replay passed one of its limits, or a disk is full. No other way is tried."""
