"""A small streaming client with faults to plant. sdk.mjs is its twin."""

import codecs
import http.client
import json
import os
import re
import secrets
import time
from urllib.parse import urlsplit

VERSION = "@VERSION@"
FAULT = "@FAULT@"
state = {"leftover": "", "soured": False}


class TruncatedError(Exception):
    pass


def stream(url, timeout, fault=FAULT, run=None):
    """`fault` may join two with a plus. `run` gets the finish reason."""
    fault, _, on_cut = fault.partition("+")
    run = {} if run is None else run
    last_id = text = None
    if fault == "pool-is-full":
        time.sleep(timeout)
        raise TimeoutError("no free connection")
    for attempt in range(10_000):
        try:
            for event_id, event in _events(url, timeout, fault, last_id):
                if event.get("error"):
                    if fault == "swallows":
                        return
                    if fault == "hands-on":
                        yield {"type": "error"}
                        return
                    raise ValueError(event["error"])
                if event.get("end"):
                    run["finish"] = "stop"
                    if fault != "reads-on":
                        return
                    text = True
                    continue
                if fault == "raises":
                    raise ValueError("cannot parse")
                if fault != "resumes-from-the-start":
                    late = fault == "resumes-late"
                    last_id = str(int(event_id) + 1) if late else event_id or last_id
                text = event["text"]
                yield text[:1] if fault == "shortens" else text
                if fault == "doubles":
                    yield text
        except (http.client.HTTPException, ConnectionError) as error:
            if fault in ("reads-on", "names-the-ending"):
                raise TruncatedError(type(error).__name__) from None
        if text is True:
            return
        if fault == "reconnects-slowly":
            time.sleep(0.2)
        elif not (fault == "reconnects" or (fault.startswith("resumes") and attempt < 1)):
            break
    if fault == "repeats" and text:
        yield text
    if fault == "announces":
        run["finish"] = "error"
    else:
        _cut_short(url, timeout, on_cut or fault)


def _cut_short(url, timeout, fault):
    soured, state["soured"] = state["soured"], True
    if fault == "silent" or (fault == "coin" and secrets.randbits(1)):
        return
    if fault == "sours" and soured:
        return
    if fault in ("waits", "waits-wordlessly"):
        time.sleep(timeout)
        raise TimeoutError("no answer") if fault == "waits" else TruncatedError("no answer")
    if fault == "sleeps":
        time.sleep(3600)
    while fault == "spins":
        pass
    if fault == "exits" or (fault == "silent-or-exits" and secrets.randbits(1)):
        os._exit(7)
    if fault == "silent-or-exits":
        return
    if fault == "recurses":
        _cut_short(url, timeout, fault)
    if fault == "allocates":
        bytearray(1 << 60)
    if fault == "misspells":
        raise TruncatedEror("the stream was cut")  # noqa: F821
    if fault == "miscalls":
        raise http.client.IncompleteRaed("the stream was cut")
    if fault == "pauses":
        time.sleep(0.25)
        raise TimeoutError("no end mark before the timeout")
    messages = {
        "random-id": f"request {secrets.token_hex(8)} was cut",
        "wordy": "the request timed out or was interrupted",
        "noisy": f"{url} failed after {time.time() % 1:.3f} s in {os.getcwd()} at {__file__}",  # noqa: PTH109
        "rephrased": "the stream stopped early",
    }
    raise TruncatedError(messages.get(fault, "the stream was cut"))


def _events(url, timeout, fault, last_id):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout)
    connection.request("POST", "/chat", b"{}", {"last-event-id": last_id} if last_id else {})
    response = connection.getresponse()
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    buffer = state["leftover"] if fault == "keeps-leftovers" else ""
    while chunk := response.read1():
        buffer += chunk.decode(errors="replace") if fault == "chunkwise" else decoder.decode(chunk)
        if chunk.isspace() and len(chunk) > 100:
            continue
        blank = r"\n\n" if fault == "lf-only" else r"(?:\r\n|\n|\r(?!\n)){2}"
        *blocks, buffer = re.split(blank, buffer)
        state["leftover"] = buffer
        for block in blocks:
            fields = [line.partition(":") for line in re.split(r"\r\n|\r|\n", block)]
            data = [value for name, _, value in fields if name == "data"]
            if "".join(data) and not block.startswith("event: ping"):
                ids = [value.strip() for name, _, value in fields if name == "id"]
                yield (ids[0] if ids else None), json.loads("\n".join(data))
    if fault == "lf-only" and "\r" in buffer:
        raise ValueError("cannot parse")
