"""Which parts of a text are replaced, which are not, and what a mask keeps."""

import base64
import json
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._secrets.known import Secrets
from diffcut._streams import eventstream, framings, websocket_frames
from diffcut._streams.credentials import hide_body
from diffcut._streams.settings import StreamSettings
from diffcut._streams.stock import FORMATS, stock_stream
from diffcut._system.files import PROBES

KEY = "q7Zp" + "4Lm9Xw2Rt8" + "Vb3Nc6Hd1JfGs5"
ODD = "Zq9f/Q+z=" + "7Lm2x&ü"


def hide(text, *known):
    secrets = Secrets()
    for each in known:
        secrets.add(each)
    return secrets.hide(text)


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "template",
    [
        '{"client_secret": "@"}',
        '{"client_secret": {"value": "@"}}',
        '{"auth":{"refreshToken":"@"}}',
        '{"api_keys": ["@"]}',
        '{"token":"@"}',
        '{"name": "X-Api-Key", "value": "@"}',
        '{"cookie": "theme=dark; sid=@"}',
        r'{"arguments": "{\"api_key\": \"@\"}"}',
        json.dumps(json.dumps(json.dumps({"password": "@"}))),
        "grant_type=refresh&client_secret=@&scope=a",
        "next=%2Flogin%3Faccess_token%3D@",
        "/chat;jsessionid=@",
        "/blob?sv=1&sig=@",
        'Content-Disposition: form-data; name="api_key"\r\n\r\n@\r\n--',
        "<SecretAccessKey>@</SecretAccessKey>",
        "API_TOKEN=@ make",
        "export MY_KEY='@'",
        "deploy --token @ --now",
        "deploy --api-key=@",
        "npm config set //host/:_authToken=@",
        "Authorization: Bearer @",
        "x-goog-api-key: @",
        "Invalid token: API_TOKEN=@",
        'Client(api_key="@")',
        'api_key: str = "@"',
        "const client = { apiKey: `@` };",
        'headers["Authorization"] = f"Bearer @"',
        'os.environ.get("SERVICE_API_KEY", "@")',
        'KEY = "@"',
        "password: @",
        "git clone https://me:@" + "@host/repo",
    ],
)
@pytest.mark.parametrize("secret", [KEY, "hunter-" + "2468-bye"])
def test_a_value_under_a_name_is_replaced_there_and_elsewhere(template, secret):
    text = f"Before {secret}.\n" + template.replace("@", secret, 1)
    hidden = hide(text)
    mask = hidden[7 : 7 + len(secret)]
    assert mask.startswith("REDACTED") and hidden == text.replace(secret, mask)
    assert hide(hidden) == hidden


@pytest.mark.parametrize(
    ("prefix", "secret"),
    [
        *((each, KEY) for each in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_")),
        *((each, KEY) for each in ("hf_", "npm_", "xoxb-", "sk_live_", "/bot123456:", "ya29.")),
        ("AI" + "za", KEY + "1234567"),
        ("AK" + "IA", KEY[:16].upper()),
        ("eyJhbGciOiJub25lIn0.eyJleHAiOjF9.", KEY),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\n", KEY * 2),
    ],
)
def test_a_known_shape_keeps_only_its_prefix(prefix, secret):
    assert hide(f"Wrong: {prefix}{secret}.").startswith(f"Wrong: {prefix}REDACTED")
    assert secret[:8] not in hide(json.dumps(f"Wrong:\n{prefix}{secret}"))


def test_a_token_under_a_name_keeps_the_claims_that_a_client_reads():
    claims = "eyJhbGciOiJub25lIn0.eyJleHAiOjF9."
    assert hide(f'{{"id_token": "{claims}{KEY}"}}').startswith(f'{{"id_token": "{claims}REDACTED')


@pytest.mark.parametrize("is_escaped", [True, False])
def test_a_password_in_another_script_is_replaced_and_keeps_its_bytes(is_escaped):
    body = json.dumps({"password": "пароль東京"}, ensure_ascii=is_escaped).encode()
    hidden = hide_body(Secrets(), body)
    assert len(hidden) == len(body) and json.loads(hidden) == {"password": "······••"}


def test_a_password_that_is_a_word_is_replaced_only_under_its_name():
    hidden = json.loads(hide('{"password": "swordfish", "meal": "swordfish"}'))
    assert hidden["password"].startswith("REDACT") and hidden["meal"] == "swordfish"
    assert "horse" not in hide('{"passphrase": "correct horse battery"}')


@pytest.mark.parametrize(
    "text",
    [
        '{"max_tokens": 1000000, "usage": {"total_tokens": 1234567}}',
        '{"token": "Hello"} {"token": " internationalization"} {"token": "________________"}',
        r'{"logprobs": [{"token": "bytes:\\xe2\\x80\\x99", "logprob": -0.1}]}',
        '{"token": {"id": 123456, "text": "Grüße"}, "eos_token": "<|end_of_text|>"}',
        f'{{"page_token": "{KEY}", "nextPageToken": "{KEY}", "progressToken": "{KEY}"}}',
        f'{{"key": "{KEY}", "signature": "{KEY}", "id": "msg_{KEY}", "prompt_cache_key": "{KEY}"}}',
        '{"required": ["api_key", "organization_identifier"], "api_key": "The key to use"}',
        '{"password": "is required", "secret": false, "api_key": null}',
        'api_key=os.environ["X"], token=settings.token2, secret=load_secret_from(path)',
        "Client(api_key=my_production_key, password=entered, auth_token=token2)",
        "{ apiKey: process.env.OPENAI_API_KEY, credentials: 'same-origin' }",
        "API_KEY=process.env.KEY API_TOKEN=$GH_TOKEN SECRET=${OTHER} KEY_FILE=/run/keys/a1",
        'api_key="dummy", apiKey: "test-key", api_key="sk-no-key-required", token="<your token>"',
        'api_key="YOUR_API_KEY_HERE", api_key="OPENAI_API_KEY", api_key="sk-xxxxxxxxxxxxxxxxxxxx"',
        '{"Authorization": f"Bearer {key}", "api_key": "{{request.headers.x-api-key}}"}',
        'tiktoken==0.12.0 auth-token==1.2.3 "registry-auth-token": "^5.0.2", "cookie": "0.7.1"',
        'STATE_KEY = "conversation_history_items"; ["token", "text-message-content-1"]',
        "PWD=/Users/someone/my-long-project_name",
        "task-0123456789abcdef0123 and the Bearer authentication scheme need a password manager",
    ],
)
def test_what_only_looks_like_a_credential_stays(text):
    assert hide(text) == text


def test_the_built_in_probes_and_streams_stay():
    files = [each for each in PROBES.rglob("*.*") if each.suffix != ".pyc"]
    bodies = [stock_stream(f"stock:{name}", StreamSettings()).body for name in FORMATS]
    for body in [*map(Path.read_bytes, files), *bodies]:
        assert hide_body(Secrets(), body) == body


@pytest.mark.parametrize(
    "encode",
    [
        quote,
        lambda text: quote_plus(text).replace("%2F", "%2f"),
        lambda text: json.dumps(text).replace("/", "\\/").replace("=", "\\u003d"),
        lambda text: "".join(f"\\u{ord(each):04x}" for each in text),
        lambda text: in_base64(f"user:{text}"),
        lambda text: json.dumps({"bytes": in_base64(json.dumps({"text": text}))}),
    ],
)
def test_an_encoded_credential_becomes_its_encoded_mask(encode):
    secret = ODD.removesuffix("ü") if "%C3" in encode(ODD) else ODD
    assert hide(encode(secret), secret) == encode(hide(secret, secret)) != encode(secret)


def sse(pieces):
    events = (json.dumps({"id": "c", "delta": {"content": piece}}) for piece in pieces)
    return "sse", "".join(f"data: {event}\n\n" for event in events).encode()


def plain_sse(pieces):
    return "sse", "".join(f"data: {json.dumps(piece)}\r\n\r\n" for piece in pieces).encode()


def bedrock(pieces):
    events = ({"bytes": in_base64(json.dumps({"content": piece}))} for piece in pieces)
    return "eventstream", b"".join(eventstream.message(json.dumps(e).encode()) for e in events)


def frames(pieces):
    events = (json.dumps({"content": piece}).encode() for piece in pieces)
    halves = ((each[:15], each[15:]) for each in events)
    return "websocket", b"".join(
        websocket_frames.frame(websocket_frames.TEXT, first, is_final=False)
        + websocket_frames.frame(0, rest)
        for first, rest in halves
    )


@pytest.mark.parametrize("write", [sse, plain_sse, bedrock, frames])
@pytest.mark.parametrize("text", [f"Use sk-{KEY} now", f'{{"api_key": "{KEY}"}}'])
@given(data=st.data())
def test_a_credential_is_replaced_however_a_model_splits_it(write, text, data):
    ends = [0, *sorted(data.draw(st.sets(st.integers(1, len(text) - 1)))), None]
    pieces = [text[ends[at] : end] for at, end in enumerate(ends[1:])]
    framing, body = write(pieces)
    secrets = Secrets()
    secrets.add(KEY) if data.draw(st.booleans()) else None
    hidden, wanted = hide_body(secrets, body), hide(text)
    assert hidden == write([wanted[ends[at] : end] for at, end in enumerate(ends[1:])])[1] != body
    assert framings.read(framing, hidden).steps == framings.read(framing, body).steps


def test_the_piece_after_a_whole_credential_stays():
    key = f"sk-{KEY}"
    assert hide_body(Secrets(), sse([key, key, "Hello"])[1]) == sse([*[hide(key)] * 2, "Hello"])[1]


@given(st.sets(st.from_regex(r"q7[A-Za-z0-9/+_-]{4,30}", fullmatch=True), min_size=2, max_size=8))
def test_different_credentials_get_different_masks_of_their_own_length(values):
    hidden = json.loads(hide(json.dumps([{"api_key": each} for each in sorted(values)])))
    masks = [each["api_key"] for each in hidden]
    assert [*map(len, masks)] == [*map(len, sorted(values))]
    assert len({*masks} - values) == len(values)


def test_many_short_passwords_stay_apart():
    values = [f"pw{number}z" for number in range(1000, 1300)]
    hidden = json.loads(hide(json.dumps([{"password": each} for each in values])))
    assert len({each["password"] for each in hidden} - {*values}) == len(values)


def test_what_a_cut_leaves_of_a_credential_gets_the_start_of_its_mask():
    for size in range(6, len(KEY)):
        assert hide(f"{KEY[:size]}…", KEY) == f"{hide(KEY, KEY)[:size]}…"


@given(st.lists(st.sampled_from([*'"\\\n%:=,[] {}ü\udc81', "data:", "api_key", "%41", KEY, ODD])))
def test_any_text_keeps_its_length_and_loses_a_known_credential(parts):
    hidden = hide(text := "".join(parts), KEY)
    assert len(hidden) == len(text) and KEY not in hidden


def test_the_values_of_secret_variables_are_replaced(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "from-the-" + "environment-77")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("KEY_FOLDER", "keys-of-2026-12")
    monkeypatch.setenv("SONAR_PROJECT_KEY", "some-owner_some-long-sdk")
    (secrets := Secrets()).learn_variables()
    assert secret not in secrets.hide(f"It said {secret}")
    ordinary = "postgres keys-of-2026-12 some-owner_some-long-sdk"
    assert secrets.hide(ordinary) == ordinary
