"""Replacing the credentials in a probe's streams, before any SDK sees them.

An SDK hands a stream on in parts and in other forms, in which a credential could not be found.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate

from diffcut._common import limits
from diffcut._probe.header import LANGUAGES, block_lines
from diffcut._probe.probe import Exchange, Probe
from diffcut._secrets.known import SECRETS
from diffcut._streams import framings
from diffcut._streams.credentials import hide_body, learn_body
from diffcut._streams.stream import Stream

_REMARK = "It holds a credential, which was replaced with a mask of the same length."
_SEARCHED_BYTES = limits.MIB


def with_masked_streams(probe: Probe) -> Probe:
    SECRETS.learn_variables()
    SECRETS.learn(probe.text)
    for data in _smallest_imports(probe):
        learn_body(SECRETS, data)
    bodies = [each.body for each in probe.streams if each.is_kept]
    bodies += [each.reply.body for each in probe.conversation]
    learnt = [learn_body(SECRETS, body) for body in bodies]
    if not probe.conversation and not any(map(SECRETS.holds, learnt)):
        return probe
    code = [_code(probe).encode(errors="replace"), *probe.imports.files.values()]

    @cache
    def keeps(secret: str) -> bool:
        """The probe may compare it with what the stream says. It is replaced in the result."""
        return any(secret.encode(errors="replace") in each for each in code)

    def stream(old: Stream) -> Stream:
        if not old.is_kept or (body := hide_body(SECRETS, old.body, keeps)) == old.body:
            return old
        events = framings.read(old.framing, body).events
        return replace(old, body=body, events=events, remarks=(*old.remarks, _REMARK))

    def exchange(old: Exchange) -> Exchange:
        headers = {name: SECRETS.hide(value, keeps) for name, value in old.reply.headers.items()}
        reply = replace(old.reply, headers=headers, body=hide_body(SECRETS, old.reply.body, keeps))
        turn = old.stream and stream(old.stream)
        return replace(old, path=SECRETS.hide(old.path, keeps), reply=reply, stream=turn)

    streams, exchanges = map(stream, probe.streams), map(exchange, probe.conversation)
    return replace(probe, streams=tuple(streams), conversation=tuple(exchanges))


def _code(probe: Probe) -> str:
    """All of the probe but the streams that its header spells out."""
    lines = probe.text.split("\n")
    block = block_lines(lines, LANGUAGES[probe.path.suffix.lower()].comment)
    rules = repr((probe.replies, probe.terminal, probe.failure))
    return "\n".join([*lines[: block.start], *lines[block.stop :], rules])


def _smallest_imports(probe: Probe) -> Iterator[bytes]:
    """A key stands in a short file of settings, and a whole application takes long to search."""
    files = sorted(probe.imports.files.values(), key=len)
    sizes = accumulate(map(len, files))
    return (data for data, size in zip(files, sizes, strict=True) if size <= _SEARCHED_BYTES)
