"""Streams as people paste them into reports, and as browsers save them."""

import json

import pytest

from support.inputs import RESAVED, load_file, refusal
from support.recordings import SSE, curl, har
from support.streams import payloads

EVENTS = [{"text": "Grüße", "n": 1.5}, {"end": [True]}]
LINES = [json.dumps(each, ensure_ascii=False) for each in EVENTS]
CLEAN = "".join(f"data: {line}\n\n" for line in LINES)
PRETTY = [json.dumps(each, ensure_ascii=False, indent=2) for each in EVENTS]
COMMAND = """$ curl -N http://localhost/v1 \\
  -H "Authorization: Bearer sk-dummy-0123" -d '{
"stream": true}'
"""
PASTED = {
    "curl.txt": f"{COMMAND}\n{CLEAN}$ ",
    "curl.sse": COMMAND + CLEAN,
    "curl-lines.txt": COMMAND + "\n".join(LINES) + "\n",
    "fenced.txt": f"```text\n{CLEAN.rstrip()}\n```\n",
    "pretty.sse": "".join(f"data: {each}\n\n" for each in PRETTY),
    "objects.json": "\n".join(PRETTY) + "\n",
    "objects.jsonl": "\n\n".join(PRETTY) + "\n",
    "objects.txt": "".join(PRETTY) + "\n",
}
REFUSED = {
    "mail.txt": ("".join(f"> {line}\n" for line in CLEAN.splitlines()), "quoted mail"),
    "mail.sse": (f"Ann wrote:\n> data: {LINES[0]}\n>\n", "quoted mail"),
    "reprs.txt": ("ChatCompletionChunk(id='c', choices=[])\n" * 2, "Python values"),
    "dicts.jsonl": ("".join(f"{each!r}\n" for each in EVENTS), "Python values"),
    "bytes.sse": (f"{CLEAN.encode()!r}\n", "Python values"),
    "log.txt": ("".join(f"12:00:01 DEBUG got data: {it}\n" for it in LINES), "like a log"),
    "log.ndjson": ("".join(f"[debug] chunk: {it}\n" for it in LINES), "like a log"),
    "ansi.sse": (CLEAN.encode("cp1252"), "Windows-1252"),
    "ansi.ndjson": ("\n".join(LINES).encode("cp1252"), "Windows-1252"),
}


@pytest.mark.parametrize("name", PASTED)
def test_it_gives_the_clean_files_events(tmp_path, name):
    for saved in (PASTED[name], *(resave(PASTED[name]) for resave in RESAVED.values())):
        [stream] = load_file(tmp_path, name, saved)
        assert payloads(stream) == EVENTS
        assert stream.remarks
        assert b"curl" not in stream.body


@pytest.mark.parametrize("name", REFUSED)
def test_the_message_names_the_cause(tmp_path, name):
    text, cause = REFUSED[name]
    assert cause in refusal(load_file, tmp_path, name, text)


@pytest.mark.parametrize(
    "body", [SSE + b"data: \xff\n\n", b'data: 1\n\ndata: "\xc3', b"data: {\ndata: }\n\n"]
)
def test_what_a_server_may_well_have_sent_stays(tmp_path, body):
    assert load_file(tmp_path, "x.sse", body)[0].body == body


def test_bytes_behind_an_http_head_stay(tmp_path):
    body = CLEAN.encode("cp1252")
    assert load_file(tmp_path, "x.sse", b"HTTP/1.1 200 OK\n\n" + body)[0].body == body
    assert load_file(tmp_path, "x.sse", curl(body))[0].body == body


def test_text_that_chromium_has_read_as_windows_1252_is_restored(tmp_path):
    sent = 'data: "Grüße 東京 🌍"\n\n'.encode()
    text = "".join(bytes([it]).decode("cp1252", "ignore") or chr(it) for it in sent)
    content = {"mimeType": "text/event-stream", "text": text}
    [stream] = load_file(tmp_path, "x.har", har(content))
    assert (stream.body, "Windows-1252" in stream.remarks[0]) == (sent, True)
    for same in ({**content, "text": CLEAN}, {"text": text}):
        assert load_file(tmp_path, "x.har", har(same))[0].body == same["text"].encode()


def test_a_body_in_a_file_of_playwrights(tmp_path):
    name = "0a" * 20 + ".dat"
    assert f"{name}, which is not beside" in refusal(
        load_file, tmp_path, "x.har", har({"_file": name})
    )
    for each in (name, "other.txt"):
        (tmp_path / each).write_bytes(SSE)
    assert load_file(tmp_path, "x.har", har({"_file": name}))[0].body == SSE
    assert "without their bodies" in refusal(
        load_file, tmp_path, "x.har", har({"_file": "other.txt"})
    )


def test_the_messages_of_an_event_source_in_chrome(tmp_path):
    archive = json.loads(har({}))
    archive["log"]["entries"][0]["_eventSourceMessages"] = [
        {"eventName": "start", "eventId": "1", "data": "a\nb"},
        {"eventName": "message", "eventId": "1", "data": "ü"},
    ]
    [stream] = load_file(tmp_path, "x.har", json.dumps(archive))
    assert stream.body == "event: start\nid: 1\ndata: a\ndata: b\n\ndata: ü\n\n".encode()
