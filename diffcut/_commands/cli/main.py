"""The entry point, and the one place where a failure becomes a message and an exit code."""

import os
import signal
import sys
import traceback
from collections.abc import Sequence

from diffcut._commands.cli import console, handlers
from diffcut._commands.cli.arguments import parse
from diffcut._model.errors import DiffcutError, MeasureError
from diffcut._model.redact import redact

_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _as_ctrl_c)
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except DiffcutError as error:
        console.say(redact(f"diffcut: {error}"))
        return error.exit_code
    except KeyboardInterrupt:
        console.say("Interrupted.")
        return handlers.INTERRUPTED
    except BrokenPipeError:
        # Python would flush stdout again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except OSError as error:
        console.say(f"diffcut: {error}\nCheck the free disk space and the permissions, then retry.")
        return MeasureError.exit_code
    except Exception:
        # Python's own exit code for this, 1, would read as "a cut regressed".
        console.say(
            redact(f"{traceback.format_exc()}\nThis is a bug in diffcut. Please report it.")
        )
        return MeasureError.exit_code


def _run(argv: Sequence[str]) -> int:
    arguments = parse(argv)
    if arguments.show_version:
        from importlib import metadata

        console.write(f"diffcut {metadata.version('diffcut')}")
        return 0
    code: int = getattr(handlers, arguments.command)(arguments)
    return code


def _as_ctrl_c(*_: object) -> None:
    """A cancelled CI job gets the same clean-up, and keeps its rows too."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)
