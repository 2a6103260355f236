"""`diffcut record`: save the responses that a command gets from a server."""

import asyncio
import os
import shlex
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from http import HTTPStatus
from pathlib import Path

from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.words import count
from diffcut._record.archive import HarFile
from diffcut._record.exchange import ProxiedExchange
from diffcut._record.proxy import HOST, Proxy
from diffcut._record.upstream import Upstream, signs_its_host
from diffcut._results.saved import check_writable
from diffcut._streams.recordings.formats import load_recording
from diffcut._streams.settings import StreamSettings
from diffcut._system.files import write_atomically
from diffcut._system.http_client import variable
from diffcut._system.process import in_foreground

_Say = Callable[[str], None]
_INTERRUPTED = 130


def record(
    upstream: str, output: Path, port: int, argv: Sequence[str], *, write: _Say, say: _Say
) -> int:
    """Returns the exit code, which is the command's own if that failed."""
    recording = _Recording(Upstream.parse(upstream), output, port, say)
    return asyncio.run(recording.run(argv, write))


class _Recording:
    def __init__(self, upstream: Upstream, output: Path, port: int, say: _Say) -> None:
        _check_output(output)
        self._output, self._say, self._archive = output, say, HarFile(upstream)
        self._written: tuple[int, ...] | None = None
        """The state in which the last save left the file."""
        self._failure = ""
        """Why the recording is not where the user wants it."""
        self._proxy = Proxy(upstream, port, self._on_change, say)

    async def run(self, argv: Sequence[str], write: _Say) -> int:
        stop = _signalled()
        # The file is saved before the command is ended, which may take a while.
        async with AsyncExitStack() as command:
            async with self._proxy.running():
                if argv:
                    variables = _variables(self._proxy.url)
                    exited = await command.enter_async_context(in_foreground(argv, variables))
                    await asyncio.wait([exited, stop], return_when=asyncio.FIRST_COMPLETED)
                else:
                    write(self._proxy.url)
                    self._say("Give your client this address as its base URL. Ctrl-C saves.")
                    await stop
                status = (stop if stop.done() else exited).result() if argv else 0
                await self._proxy.let_responses_end()
            self._save()
        if status and not stop.done():
            self._say(f"The command failed with exit code {status}.")
        if not self._has_response:
            self._say(self._why_nothing(has_command=bool(argv)))
            return status or MeasureError.exit_code
        warnings = [*self._archive.warnings, *filter(None, [self._failure])]
        self._say("\n".join([*(f"Warning: {each}" for each in warnings), self._next_step()]))
        return status or UsageError.exit_code * bool(self._failure)

    @property
    def _has_response(self) -> bool:
        return any(exchange.status and exchange.ended for exchange in self._proxy.exchanges)

    def _on_change(self, exchange: ProxiedExchange) -> None:
        if self._archive.add(exchange):
            with suppress(OSError):  # The client must not suffer. The last save reports it.
                self._save()
        if not exchange.ended:
            return
        outcome = f"no response, because {exchange.fault}"
        if exchange.status:
            outcome = f"{exchange.status}, {count(exchange.response.size, 'byte')}"
            outcome += f", until {exchange.fault}" if exchange.fault else ""
        path = self._archive.url(exchange.target)
        self._say(f"{exchange.number}. {exchange.method} {path}: {outcome}")
        if (exchange.status or 0) >= HTTPStatus.BAD_REQUEST and signs_its_host(
            exchange.request.headers
        ):
            self._say(
                "That request has an AWS signature for the recorder's address, which the server "
                "may not accept. For Bedrock, set an API key in AWS_BEARER_TOKEN_BEDROCK instead."
            )

    def _save(self) -> None:
        if not self._has_response:
            return
        try:
            self._write()
        except OSError as error:
            if self._failure:
                raise
            # The calls may have cost money, so the recording goes elsewhere.
            self._failure = f"Cannot write {self._output}: {error.strerror}."
            self._output = Path(tempfile.mkdtemp(prefix="diffcut-"), self._output.name)
            self._say(f"{self._failure} The recording goes to {self._output}")
            self._write()

    def _write(self) -> None:
        """All of the file is replaced each time, so that it is whole whenever we are killed."""
        if _state(self._output) not in (None, self._written):
            raise FileExistsError(0, "something else has made that file meanwhile")
        write_atomically(self._output, self._archive.chunks, mode=0o600)
        self._written = _state(self._output)

    def _why_nothing(self, *, has_command: bool) -> str:
        if self._proxy.exchanges:
            cause, hint = "no request got a response", "Check --upstream."
        elif has_command:
            cause = "no request was passed on"
            hint = "The command must take its base URL from the variable DIFFCUT_URL."
        else:
            cause, hint = "no request was passed on", "Give the client the address as its base URL."
        return f"Nothing was recorded, because {cause}. {self._output} was not written.\n{hint}"

    def _next_step(self) -> str:
        answered = sum(bool(exchange.status) for exchange in self._proxy.exchanges)
        saved = f"Saved {count(answered, 'response')} to {self._output}."
        try:
            load_recording(self._output, StreamSettings())
        except UsageError as error:
            return f"{saved} diffcut cannot replay this file. {error}"
        file = shlex.quote(str(self._output))
        lines = [saved, f"To write a probe for it: diffcut new pypi:NAME --stream {file}"]
        if answered > 1:
            lines.append(f"To replay them in order: diffcut sweep PROBE --conversation {file}")
        return "\n".join(lines)


def _state(path: Path) -> tuple[int, ...] | None:
    with suppress(FileNotFoundError):
        state = path.lstat()
        return state.st_ino, state.st_size, state.st_mtime_ns
    return None


def _check_output(output: Path) -> None:
    if output.suffix.lower() != ".har":
        raise UsageError(
            f"A recording is a HAR file, and {output} does not end in .har.",
            f"Pass --output {output.stem or 'recording'}.har.",
        )
    if os.path.lexists(output):
        raise UsageError(f"{output} already exists.", "Delete it, or choose another --output.")
    check_writable(output)


def _signalled() -> asyncio.Future[int]:
    """The exit code, once a signal says to stop. Later ones must not cut the saving short."""
    loop = asyncio.get_running_loop()
    stop: asyncio.Future[int] = loop.create_future()

    def on_signal() -> None:
        if not stop.done():
            stop.set_result(_INTERRUPTED)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, on_signal)
    # A script starts the recorder with &, and must still be able to end it with `kill -INT`.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    return stop


def _variables(url: str) -> dict[str, str]:
    """The command's requests to the recorder must not go through a proxy, keys and all."""
    exempt = variable("no_proxy")
    exempt = exempt if exempt == "*" else f"{exempt},{HOST}".lstrip(",")
    return {**os.environ, "DIFFCUT_URL": url, "NO_PROXY": exempt, "no_proxy": exempt}
