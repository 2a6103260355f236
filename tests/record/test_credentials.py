"""Credentials stay out of the file and the terminal, and all else is saved as it came."""

import base64
import gzip
import json
from types import SimpleNamespace
from urllib.parse import quote, quote_plus

import brotli
import pytest

from diffcut._record.archive import HarFile
from diffcut._record.exchange import HttpMessage, ProxiedExchange
from diffcut._record.upstream import Upstream
from diffcut._secrets.masks import mask_of
from support.kit import only

KEY = "Zq9f/Q+z=" + "7Lm2xR4"
RANDOM = "4f9a1c7e" + "2b8d6035e1a7"
BEARER = {"Authorization": f"Bearer {KEY}"}


def message(headers, body):
    made = HttpMessage([(name.encode(), value.encode()) for name, value in dict(headers).items()])
    made.add(body if isinstance(body, bytes) else body.encode())
    return made


def archive(body="", *, sent=BEARER, got=(), target="/", asked=""):
    made = HarFile(Upstream.parse("http://127.0.0.1"))
    made.add(
        ProxiedExchange(1, "POST", target, message(sent, asked), message(got, body), 200, ended=1)
    )
    [entry] = json.loads(b"".join(made.chunks))["log"]["entries"]
    content = entry["response"]["content"]
    return SimpleNamespace(
        warnings=made.warnings,
        path=entry["request"]["url"].removeprefix("http://127.0.0.1"),
        asked=entry["request"].get("postData", {}).get("text"),
        body=base64.b64decode(content["text"]) if "encoding" in content else content["text"],
    )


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
    assert entry["request"]["url"] == f"{server.url}/chat/{mask_of('SECRET-9')}"
    assert {"name": "mcp-session-id", "value": "session-1234"} in entry["response"]["headers"]
    assert "Request 1: a credential was replaced" in recorder.said
    assert recorder.file.stat().st_mode & 0o777 == 0o600


def test_one_that_an_earlier_body_gave_out_is_replaced_once_it_is_used(serve, record):
    server = serve(lambda to: to.stream(b'{"ticket": "abcd', b'efgh"}'))
    recorder = record(server.url).listen()
    assert recorder.ask("/login").read() == b'{"ticket": "abcdefgh"}'
    recorder.ask("/chat", headers={"Authorization": "Bearer abcdefgh"}).read()
    assert "abcdefgh" not in recorder.file.read_text()
    assert "Response 1, response 2: a credential was replaced" in recorder.stop().said


@only("pypi")
def test_a_recording_that_lost_a_key_from_its_path_and_its_events_replays(serve, record, kit):
    events = [{"text": "Use "}, {"text": RANDOM[:3]}, {"text": RANDOM[3:]}, {"end": True}]
    pieces = [f"data: {json.dumps(each)}\n\n".encode() for each in events]
    recorder = record(serve(lambda to: to.stream(*pieces)).url).listen()
    assert recorder.ask(f"/{RANDOM}/chat", b"{}").read() == b"".join(pieces)
    assert RANDOM[3:] not in recorder.stop().said + recorder.file.read_text()
    result = kit.sweep(conversation=str(recorder.file))
    assert (result.exit_code, result.controls[0].build.content) == (0, f"Use {mask_of(RANDOM)}")


@pytest.mark.parametrize("name", ["client_secret", "refresh_token", "api_key"])
def test_one_under_a_name_is_replaced_in_both_bodies(name):
    made = archive(json.dumps({name: KEY}), sent={}, asked=f"a=1&{name}={RANDOM}")
    assert made.body == json.dumps({name: mask_of(KEY)})
    assert made.asked == f"a=1&{name}={mask_of(RANDOM)}"


def test_a_body_that_is_no_text_is_searched():
    assert archive(b"\xff\x00" + KEY.encode()).body == b"\xff\x00" + mask_of(KEY).encode()


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("", gzip.compress),
        ("utf-8", bytes),
        ("br", brotli.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
        ("gzip", lambda data: gzip.compress(data)[:-8]),
    ],
)
def test_a_compressed_body_is_searched(encoding, pack):
    made = archive(pack(KEY.encode() * 9), got={"Content-Encoding": encoding})
    assert made.body == mask_of(KEY) * 9


@pytest.mark.parametrize("encoding", ["gzip", "compress"])
def test_a_body_that_cannot_be_searched_is_left_out(encoding):
    made = archive(b"\x1f\x8b\xff\xff", got={"Content-Encoding": encoding})
    assert made.body == "" and "cannot be decompressed" in made.warnings[0]
    made = archive(asked=b"\x1f\x8b\xff\xff", sent={"Content-Encoding": encoding})
    assert made.asked == "" and made.warnings[0].startswith("Request 1: its body cannot be")


@pytest.mark.parametrize(
    "where",
    [
        {"sent": {"X-Api-Key": KEY}},
        {"sent": {"X-Unheard-Of": KEY}},
        {"sent": {"X-Appkey": KEY}},
        {"sent": {}, "target": f"/?apptoken={quote_plus(KEY)}"},
        {"sent": {"Cookie": f"theme=dark; s={quote(KEY)}"}},
        {"sent": {}, "got": {"Set-Cookie": f's="{KEY}"; Path=/'}},
        {"sent": {}, "target": f"/?alt=sse&key={quote_plus(KEY)}"},
        {"sent": {"Authorization": "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()}},
        {"sent": {"Authorization": f"HMAC Id=a, Signature={KEY}"}},
    ],
)
def test_a_body_loses_what_a_head_gave_away(where):
    assert archive(f"<{KEY}>", **where).body == f"<{mask_of(KEY)}>"


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        ("/v2/@/chat", RANDOM),
        ("/v2/sk-@/chat", RANDOM),
        ("/bot123456:@/send", RANDOM),
        ("/keys/@/chat", "open-" + "sesame-42"),
        ("/chat;jsessionid=@", "AB12" + "CD34.node1"),
    ],
)
def test_a_path_loses_its_key(path, secret):
    made = archive(f"<{secret}>", sent={}, target=path.replace("@", secret))
    assert (made.path, made.body) == (path.replace("@", mask_of(secret)), f"<{mask_of(secret)}>")


def test_a_key_in_a_path_is_replaced_whole_if_it_begins_like_another():
    made = archive(sent={"X-Api-Key": f"{RANDOM}one"}, target=f"/{RANDOM}other/chat")
    assert made.path == f"/{mask_of(f'{RANDOM}other')}/chat"


def test_ordinary_values_are_not_taken_for_credentials():
    sent = {**BEARER, "X-Stainless-Lang": "python", "Cookie": "theme=dark", "X-Api-Key": "test"}
    sent |= {"Mcp-Session-Id": "session-1234", "Idempotency-Key": "stainless-retry-1234"}
    sent |= {"X-Model-Name": "gpt-4o-2024-08-06"}
    got = {"Openai-Organization": "org-12345678", "X-Ratelimit-Remaining-Tokens": "1999"}
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    path = f"/test/claude-3-5-sonnet-20241022/threads/thread_{RANDOM}/{uuid}/count_tokens"
    query = f"alt=sse&stream=true&model=gpt-4o-2024&max_tokens=1024&page_token={RANDOM}"
    body = "Bearer python dark session-1234 org-12345678 sse true gpt-4o-2024 1999 1024"
    body += f" stainless-retry-1234 {path} {RANDOM} gpt-4o-2024-08-06"
    made = archive(body, sent=sent, got=got, target=f"{path}?{query}")
    assert (made.warnings, made.path, made.body) == ([], path, body)
