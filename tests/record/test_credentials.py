"""Credentials stay out of the file and the terminal, and a body that repeats one is named."""

import base64
import gzip
import json
from urllib.parse import quote, quote_plus

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._record.archive import Archive
from diffcut._record.credentials import Credentials
from diffcut._record.exchange import Exchange, Message
from diffcut._record.upstream import Upstream

KEY = "sk-9f/Q+z=7Lm2x"
BEARER = {"Authorization": f"Bearer {KEY}"}


def message(headers, body):
    made = Message([(name.encode(), value.encode()) for name, value in dict(headers).items()])
    made.add(body if isinstance(body, bytes) else body.encode())
    return made


def archive(body="", *, sent=BEARER, got=(), target="/", asked=""):
    exchange = Exchange(1, "POST", target, message(sent, asked), message(got, body), 200)
    credentials = Credentials()
    credentials.learn(exchange)
    return Archive([exchange], Upstream.parse("http://127.0.0.1"), credentials)


def test_none_reaches_the_file_or_the_terminal(serve, record):
    got = {
        "Set-Cookie": "sid=SECRET-1; Path=/",
        "X-Amz-Security-Token": "SECRET-2",
        "X-Unheard-Of": "SECRET-3",
        "Location": "http://me:SECRET-4@127.0.0.1/next?code=SECRET-5#token=SECRET-6",
        "X-Request-Id": "for SECRET-7",
        "Mcp-Session-Id": "session-1234",
    }
    sent = {
        "Authorization": "Bearer SECRET-7",
        "Cookie": "a=SECRET-8",
        "X-Goog-Api-Key": "SECRET-9",
        "X-Unheard-Of": "SECRET",
        "Proxy-Authorization": "Basic SECRET",
        "Referer": "http://127.0.0.1/?key=SECRET",
    }
    server = serve(lambda to: to.stream(b"data: 1\n\n", headers=got))
    recorder = record(f"http://SECRET-10:SECRET-11@{server.host}?key=SECRET-12").listen()
    recorder.ask("/chat/SECRET-9?sig=SECRET-13&SECRET-14", b"{}", sent).read()
    recorder.stop()
    assert "SECRET" not in recorder.file.read_text() + recorder.url + recorder.out + recorder.said
    assert server.seen[0].headers["Cookie"] == "a=SECRET-8"
    [entry] = recorder.entries
    assert entry["request"]["url"] == f"{server.url}/chat/REDACTED"
    assert {"name": "mcp-session-id", "value": "session-1234"} in entry["response"]["headers"]
    assert "Request 1: the path holds a credential" in recorder.said


def test_one_that_an_earlier_body_gave_out_is_found_across_chunks(serve, record):
    server = serve(lambda to: to.stream(b'{"token": "abcd', b'efgh"}'))
    recorder = record(server.url).listen()
    recorder.ask("/login").read()
    recorder.ask("/chat", headers={"Authorization": "Bearer abcdefgh"}).read()
    warning = "Response 1, response 2: the body holds a credential from the header authorization"
    assert warning in recorder.stop().said and "abcdefgh" not in recorder.said


@pytest.mark.parametrize(
    "body",
    [
        f"Incorrect key: {KEY}",
        quote(KEY, safe=""),
        quote_plus(f"Bearer {KEY}").replace("%2F", "%2f"),
        json.dumps(KEY).replace("/", "\\/").replace("=", "\\u003d"),
        f"data: {KEY[:5]}\r\n\r\ndata: {KEY[5:]}\r\n\r\n",
        b"\xff\x00" + KEY.encode(),
    ],
)
def test_a_body_that_holds_the_token_is_named_and_kept(body):
    made = archive(body)
    assert made.warnings[0].startswith("Response 1: the body holds a credential from the header")
    content = json.loads(made.data)["log"]["entries"][0]["response"]["content"]
    assert body == (base64.b64decode(content["text"]) if "encoding" in content else content["text"])
    assert archive(asked=body).warnings[0].startswith("Request 1: the body holds")


@given(st.sets(st.integers(1, len(KEY) - 1)))
def test_a_token_is_found_however_a_model_splits_it(places):
    ends = [0, *sorted(places), None]
    pieces = [KEY[ends[at] : end] for at, end in enumerate(ends[1:])]
    events = (json.dumps({"id": "c", "delta": {"content": piece}}) for piece in pieces)
    assert archive("".join(f"data: {event}\n\n" for event in events)).warnings


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("br", brotli.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
        ("gzip", lambda data: gzip.compress(data)[:-8]),
    ],
)
def test_a_compressed_body_is_searched(encoding, pack):
    made = archive(pack(KEY.encode() * 9), got={"Content-Encoding": encoding})
    assert "holds a credential" in made.warnings[0]


@pytest.mark.parametrize("encoding", ["gzip", "compress"])
def test_a_body_that_cannot_be_searched_is_named(encoding):
    [warning] = archive(b"\x1f\x8b\xff\xff", got={"Content-Encoding": encoding}).warnings
    assert "not searched for credentials" in warning


@pytest.mark.parametrize(
    ("where", "source"),
    [
        ({"sent": {"X-Api-Key": KEY}}, "the header x-api-key"),
        ({"sent": {"X-Unheard-Of": KEY}}, "the header x-unheard-of"),
        ({"sent": {"Cookie": f"theme=dark; s={quote(KEY)}"}}, "a cookie"),
        ({"sent": {}, "got": {"Set-Cookie": f's="{KEY}"; Path=/'}}, "a cookie"),
        ({"sent": {}, "target": f"/?alt=sse&key={quote_plus(KEY)}"}, "the query"),
        (
            {"sent": {"Authorization": "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()}},
            "the header authorization",
        ),
        ({"sent": {"Authorization": f"HMAC Id=a, Signature={KEY}"}}, "the header authorization"),
    ],
)
def test_the_warning_says_where_the_credential_came_from(where, source):
    [warning] = archive(f"<{KEY}>", **where).warnings
    assert f"from {source}," in warning


def test_ordinary_values_are_not_taken_for_credentials():
    sent = {**BEARER, "X-Stainless-Lang": "python", "Cookie": "theme=dark", "X-Api-Key": "test"}
    sent |= {"Mcp-Session-Id": "session-1234", "Idempotency-Key": "stainless-retry-1234"}
    got = {"Openai-Organization": "org-12345678", "X-Ratelimit-Remaining-Tokens": "1999"}
    target = "/test/gpt-4o-2024?alt=sse&stream=true&model=gpt-4o-2024&max_tokens=1024"
    body = "Bearer python dark session-1234 org-12345678 sse true gpt-4o-2024 1999 1024"
    made = archive(body + " stainless-retry-1234", sent=sent, got=got, target=target)
    assert made.warnings == [] and b"/test/gpt-4o-2024" in made.data
