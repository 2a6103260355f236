"""What a client sends and prints, in a form in which two runs can be compared."""

import hashlib
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import parse_qsl

from diffcut._common.errors import UsageError
from diffcut._common.values import BYTES, Json
from diffcut._common.words import clip
from diffcut._judge.made_up import HIDDEN, TOKEN
from diffcut._judge.observation import Scrubber
from diffcut._model.observed import Heard
from diffcut._secrets.finding import Name, fits, kind_of
from diffcut._streams.payloads import payload

_OF_THE_CONNECTION = ("host", "content-length", "transfer-encoding", "sec-websocket-key")
_SCHEME = re.compile(r"([A-Za-z][\w-]* +)?(.+)", re.DOTALL)
_TIME_LEFT = re.compile(r"0*([1-9][0-9]{0,8})([HMSmun])")
"""Of a gRPC call. It differs a little from run to run."""
_SECONDS = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_LONGEST_TEXT = 2_000
_FRAME = re.compile(r'^[ |]*(?:File ".*", line \d+.*(?:\n[ |]* {4}.*)*|  at .*)$', re.MULTILINE)
"""Of a traceback. It has numbers and text of lines, which any edit changes."""
_MOST_KNOWN = 200
_MOST_LINES = 100
_LONGEST_LINE = 300


class RequestLogs:
    """A credential becomes a number, so that it can be compared and is never shown."""

    def __init__(self) -> None:
        self._credentials: dict[str, int] = {}
        self._known: dict[bytes, Json] = {}

    def of(self, heard: Sequence[Heard], scrub: Scrubber) -> list[Json]:
        return [self._known_entry(each, scrub) for each in heard]

    def _known_entry(self, heard: Heard, scrub: Scrubber) -> Json:
        """Nearly all cuts send the same requests, and to search one for credentials is slow."""
        headers = {k: v for k, v in heard.headers.items() if k not in _OF_THE_CONNECTION}
        key = repr(heard._replace(headers=headers)).encode()
        if key not in self._known:
            if scrub.data(key) != key or len(self._known) > _MOST_KNOWN or key[_LONGEST_TEXT * 8 :]:
                return self._entry(heard, scrub)
            self._known[key] = self._entry(heard, scrub)
        return self._known[key]

    def _entry(self, heard: Heard, scrub: Scrubber) -> Json:
        query: dict[str, str] = {}
        for name, value in parse_qsl(heard.query, keep_blank_values=True):
            query[name] = f"{query[name]}, {value}" if name in query else value
        headers = {k: v for k, v in sorted(heard.headers.items()) if k not in _OF_THE_CONNECTION}
        if left := _TIME_LEFT.fullmatch(headers.get("grpc-timeout", "")):
            seconds = int(left[1]) * _SECONDS[left[2]]
            headers["grpc-timeout"] = f"<on the order of {10 ** round(math.log10(seconds)):g} s>"
        parts = {
            "path": heard.path,
            "query": self._shown(query, scrub, Name.KEY),
            "headers": self._shown(headers, scrub, Name.KEY),
            "body": self._shown(_body(heard.body), scrub, Name.SECRET),
            "end": {True: "sent", False: "not sent", None: ""}[heard.has_ended],
        }
        return {"method": heard.method, **{k: v for k, v in parts.items() if v not in ("", {})}}

    def _shown(self, value: Json, scrub: Scrubber, least: Name, name: str = "") -> Json:
        """Under a name of the kind `least`, any text counts as a credential."""
        if isinstance(value, dict):
            return {key: self._shown(item, scrub, least, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self._shown(item, scrub, least, name) for item in value]
        if not isinstance(value, str):
            return value
        kind = kind_of(name)
        if (kind >= least or fits(kind, value)) and (found := _SCHEME.fullmatch(value)):
            scheme = found[1] or "" if name.endswith("authorization") else ""
            secret = value.removeprefix(scheme)
            number = self._credentials.setdefault(secret, len(self._credentials) + 1)
            return f"{scheme}<credential {number}>"
        value = scrub.data(value.encode()).decode()
        if len(value) <= _LONGEST_TEXT:
            return value
        # In letters, so that it is not taken for an id.
        digest = hashlib.sha256(value.encode()).digest()[:8]
        return f"{value[:_LONGEST_TEXT]}… <digest {''.join(chr(97 + it % 26) for it in digest)}>"


def _body(data: bytes) -> Json:
    with suppress(UsageError, UnicodeDecodeError):
        data.decode()
        return payload(data)
    return {BYTES: data.decode(errors="backslashreplace")}


def printed_lines(output: str, scrub: Scrubber) -> list[str]:
    if not output:
        return []
    text = _FRAME.sub("", scrub.message(output))
    lines = (TOKEN.sub(_steady, line[: 2 * _LONGEST_LINE]).strip() for line in text.splitlines())
    found = [
        *{line_key(it): clip(it, _LONGEST_LINE) for it in lines if re.search(r"\w", it)}.values()
    ]
    half = _MOST_LINES // 2
    return found[:half] + found[half:][-half:]


def line_key(line: str) -> str:
    """Equal for lines that differ only in numbers."""
    return re.sub(r"\d+", "0", line.replace(HIDDEN, "0"))


def _steady(token: re.Match[str]) -> str:
    is_made_up = re.search(r"\d", token[0]) and not re.fullmatch(r"[A-Za-z_]*\d{1,3}", token[0])
    return HIDDEN if is_made_up else token[0]
