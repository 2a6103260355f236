"""The entry point, and the one place where a failure becomes a message and an exit code."""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from itertools import count

from diffcut._commands.cli import console, handlers
from diffcut._commands.cli.arguments import parse
from diffcut._common.errors import DiffcutError, MeasureError
from diffcut._common.redact import redact

_BROKEN_PIPE = 141
_signals = count()


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Python would take a tenth of a second to free what is left.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _as_ctrl_c)
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        # As in a background job. asyncio stops cleanly only through the usual handler, so that is
        # put back, and the signal is blocked instead.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        signal.signal(signal.SIGINT, signal.default_int_handler)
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
    if next(_signals):  # A second one must not cut the saving short.
        return
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)
