import base64
import csv
import gzip
import json
import zlib
from pathlib import Path

import brotli
import pytest
import yaml

from diffcut._probe.loading import load_probe
from diffcut._streams.recordings.compression import zstd
from support.inputs import RESAVED, load_file, refusal, write_probe
from support.recordings import AWS, SECRET, SSE, cassette, curl, har
from support.streams import aws_message, payloads

DATA = Path(__file__).parents[3] / "shared" / "data"
ITEMS = [{"t": "é😀"}, "[DONE]"]
TEXTS = {
    "x.jsonl": '{"t":"é😀"}\n[DONE]\n',
    "x.chunks.txt": '\n{"t":"é😀"}\n\n \n"[DONE]"\n\n',
    "x.json": json.dumps({"name": "y", "stream": ITEMS}, indent=1) + "\n",
    "x.JSON": json.dumps(ITEMS, indent=1, ensure_ascii=False) + "\n",
    "x.har": har({"text": SSE.decode()}),
    "x.vcr.yaml": cassette(SSE.decode()),
}
GZIP, BROTLI, ZSTD = gzip.compress(SSE, mtime=0), brotli.compress(SSE), zstd.compress(SSE)
TYPE = {"Content-Type": ["text/event-stream"]}


def b64(data):
    return base64.b64encode(data).decode()


def interactions(response, key="interactions"):
    return {key: [{"response": {"headers": TYPE, **response}}]}


@pytest.mark.parametrize("name", TEXTS)
def test_text_formats_give_the_same_stream_however_they_are_saved(tmp_path, name):
    (clean,) = load_file(tmp_path, name, TEXTS[name])
    assert (clean.name, payloads(clean), clean.remarks) == ("x", ITEMS, ())
    for resave in RESAVED.values():
        assert load_file(tmp_path, name, resave(TEXTS[name])) == (clean,)


BODIES = {
    "bare.sse": SSE,
    "curl.sse": curl(SSE),
    "lf-head.sse": curl(SSE).replace(b"\r\n", b"\n"),
    "redirect.sse": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 307 \r\nlocation: /\r\n\r\n" + curl(SSE),
    "gzip.sse": curl(GZIP, "content-encoding: gzip"),
    "unzipped.sse": curl(SSE, "content-encoding: br"),
    "chunked.sse": curl(SSE, "Transfer-Encoding: chunked"),
    "raw-chunks.sse": curl(
        b"3\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (SSE[:3], len(SSE) - 3, SSE[3:]),
        "Transfer-Encoding: chunked",
    ),
    "base64.har": har(
        {"text": "?", "encoding": "base64"}, {"text": b64(SSE), "encoding": "base64"}
    ).replace("text/event-stream", "image/png", 1),
    "polly.har": har({"text": json.dumps([b64(GZIP[:7]), b64(GZIP[7:])]), "encoding": "base64"}),
    "polly-hex.har": har({"text": json.dumps([GZIP.hex()]), "_isBinary": True}),
    "har.json": har({"text": SSE.decode()}),
    "binary.yaml": cassette(SSE),
    "gzip.yaml": cassette(GZIP),
    "members.yaml": cassette(gzip.compress(SSE[:9]) + gzip.compress(SSE[9:])),
    "raw-deflate.yaml": cassette(zlib.compress(SSE, wbits=-15), encoding="deflate"),
    "br.yaml": cassette(BROTLI, encoding="br"),
    "br-decoded.yaml": cassette(SSE, encoding="br"),
    "zstd-frames.yaml": cassette(zstd.compress(SSE[:9]) + zstd.compress(SSE[9:]), encoding="zstd"),
    "br.sse": curl(BROTLI, "content-encoding: br"),
    "deflate.yaml": cassette(zlib.compress(SSE), encoding="deflate"),
    "mislabelled.yaml": cassette(SSE, content_type="text/plain"),
    "httpx.yaml": yaml.dump(interactions({"content": SSE.decode(), "status": (200, "OK")})),
    "go.yml": yaml.dump(interactions({"body": SSE.decode()})),
    "ruby.yml": yaml.dump(interactions({"body": {"string": GZIP}}, "http_interactions")).replace(
        "!!binary", "!binary"
    ),
    "betamax.json": json.dumps(
        interactions({"body": {"string": "", "base64_string": b64(GZIP)}}, "http_interactions")
    ),
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("suffix", ["", ".unknown"])
def test_the_body_comes_out_byte_for_byte_and_nothing_else_does(tmp_path, name, suffix):
    (stream,) = load_file(tmp_path, name + suffix, BODIES[name])
    assert (stream.body, stream.framing, payloads(stream)) == (SSE, "sse", ITEMS)
    assert SECRET not in repr(stream)


def test_only_streamed_responses_with_events_become_streams(tmp_path):
    text = cassette(SSE, b": ping\n\n", b'{"a":1}\n{"a":2}\n', b'{"a":1}', AWS)
    document = yaml.safe_load(text)
    for item in document["interactions"][2:]:
        item["response"]["headers"]["Content-Type"] = ["application/json"]
    streams = load_file(tmp_path, "x.yaml", yaml.dump(document), 'exclude = ["y"]')
    assert [(stream.name, stream.framing, stream.content_type) for stream in streams] == [
        ("x-1", "sse", "text/event-stream; charset=utf-8"),
        ("x-2", "ndjson", "application/json"),
        ("x-3", "eventstream", "application/json"),
    ]
    assert "left out" in streams[0].remarks[0]
    rest = load_file(tmp_path, "x.yaml", yaml.dump(document), 'exclude = ["x-2"]')
    assert [stream.name for stream in rest] == ["x-1", "x-3"]


@pytest.mark.parametrize("name", ["x.eventstream", "x.bin"])
def test_a_bare_aws_event_stream(tmp_path, name):
    (stream,) = load_file(tmp_path, name, AWS)
    assert (stream.body, payloads(stream)) == (AWS, [{"n": 1}, {"n": 2}])
    assert stream.steps == (len(AWS) // 2, len(AWS))


def test_any_flipped_bit_of_an_aws_event_stream_is_refused(tmp_path):
    for at in range(len(AWS)):
        damaged = AWS[:at] + bytes([AWS[at] ^ 1]) + AWS[at + 1 :]
        assert "event-stream message" in refusal(load_file, tmp_path, "x.eventstream", damaged)


@pytest.mark.parametrize(("name", "clean"), [("x.sse", "data: 1\n\n"), ("x.ndjson", "1\n")])
@pytest.mark.parametrize(("form", "remark"), [("bom", "BOM"), ("crlf", "CRLF")])
def test_raw_files_are_kept_as_they_are_with_a_remark(tmp_path, name, clean, form, remark):
    (stream,) = load_file(tmp_path, name, RESAVED[form](clean))
    assert (stream.body, payloads(stream)) == (RESAVED[form](clean), [1])
    assert remark in stream.remarks[0]


def test_raw_utf_16_is_sent_as_utf_8_with_a_remark(tmp_path):
    (stream,) = load_file(tmp_path, "x.sse", SSE.decode().encode("utf-16"))
    assert stream.body == SSE
    assert "UTF-16" in stream.remarks[0]


def test_a_blank_line_that_holds_a_space_is_remarked_on(tmp_path):
    (stream,) = load_file(tmp_path, "x.sse", b"data: a\n \ndata: b\n\n")
    assert payloads(stream) == ["a\nb"]
    assert "no SSE field" in stream.remarks[0]
    assert load_file(tmp_path, "x.sse", b": hi\nid: 1\ndata: a\n\n")[0].remarks == ()


def test_ndjson_remarks_on_what_a_client_may_trip_over(tmp_path):
    (stream,) = load_file(tmp_path, "x.ndjson", b'"a"\n\nnope\n{}')
    assert (stream.steps, payloads(stream)) == ((4, 10, 12), ["a", "nope", {}])
    assert "not JSON count as events too: 1" in stream.remarks[0]
    assert "no newline" in stream.remarks[1]


def test_json_lines_keep_their_text(tmp_path):
    line = '{"a": "\\u2028\u2028", "a": 1.10}'
    for name in ("x.jsonl", "x.json", "x.txt"):
        (stream,) = load_file(tmp_path, name, f"{line}\n{line}")
        assert stream.body == f"data: {line}\n\n".encode() * 2


def test_a_json_array_keeps_its_numbers(tmp_path):
    (stream,) = load_file(tmp_path, "x.json", '[ {"é": [1.10, 1e999, "\\ud800"]}, "a", NaN ]')
    assert stream.body == b'data: {"\\u00e9":[1.10,1e999,"\\ud800"]}\n\ndata: "a"\n\ndata: NaN\n\n'
    assert "NaN" in stream.remarks[0]


def test_the_header_can_count_comments_and_relabel_a_recording(tmp_path):
    keys = 'comments = true\ncontent_type = "text/plain"\ndone = true'
    (stream,) = load_file(tmp_path, "x.sse", b": hi\n\ndata: 1\n\n", keys)
    assert (stream.steps, stream.content_type) == ((6, 15), "text/plain")


REFUSED = {
    "empty.sse": (b"\n", "empty"),
    "items.sse": (b"{}\n{}\n", "no complete event"),
    "none.json": (b"[]", "no complete event"),
    "denied.sse": (curl(b"{}").replace(b"200", b"401"), "HTTP 401"),
    "head.sse": (curl(b"").rstrip(), "no body"),
    "verbose.sse": (f"> Authorization: {SECRET}\n\n".encode() + SSE, "curl -v"),
    "two.sse": (curl(SSE) * 2, "curl -v"),
    "chunks.sse": (curl(b"ff\r\ndata", "transfer-encoding: chunked"), "cut short"),
    "x.sse.gz": (GZIP, "Unzip"),
    "x.txt": (f"{SECRET} data: 1", ".jsonl"),
    "x.jsonl": (f'{{}}\n\n{{"key": {SECRET}}}', "Line 3, column 9"),
    "array.jsonl": ("[{}, {}]", "one event or many"),
    "latin.jsonl": (b'"\xe9"', "not UTF-8"),
    "x.json": ('{"events": []}', "'stream' array"),
    "x.har": ("{}", "not a HAR"),
    "bodiless.har": (har({}), "without their bodies"),
    "base64.har": (har({"text": SECRET + "!", "encoding": "base64"}), "base64"),
    "x.yaml": ("a: 1", "not a VCR cassette"),
    "broken.yaml": (f"a: 1\nkey: {SECRET}: [", "line 2"),
    "alias.yaml": ("a: &a [*a]", "no earlier value"),
    "several.yaml": ("a\n---\nb", "several"),
    "plain.yaml": (cassette("{}", content_type="application/json"), "streaming turned on"),
    "short.yaml": (cassette(GZIP[:-4]), "response 1: The compressed body is cut short"),
    "damaged.yaml": (cassette(GZIP[:-8] + bytes(8)), "damaged"),
    "brotli.yaml": (cassette(BROTLI[:-2], encoding="br"), "cut short"),
    "zstd.yaml": (cassette(ZSTD[:-2], encoding="zstd"), "cut short"),
    "noise.yaml": (cassette(b"\xff" * 9, encoding="br"), "damaged"),
    "x.sse.zst": (ZSTD, "compressed with zstd"),
    "x.eventstream": (aws_message(b"{}")[:-1], "cut short"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_recording_is_named_and_never_quoted(tmp_path, name):
    data, expected = REFUSED[name]
    message = refusal(load_file, tmp_path, name, data)
    assert expected in message.removeprefix(f"{tmp_path / name}: ")
    assert name in message
    assert SECRET not in message


@pytest.mark.skipif(not DATA.is_dir(), reason="other people's recordings are not here")
def test_real_recordings_have_their_known_events(tmp_path):
    probe = write_probe(tmp_path)
    sources = (DATA / "recordings" / "SOURCES.tsv").read_text().splitlines()
    expected = {row["file"]: row["events"] for row in csv.DictReader(sources, delimiter="\t")}
    assert expected
    for name, events in expected.items():
        streams = load_probe(probe, [DATA / "recordings" / name]).streams
        assert "+".join(str(len(stream.events)) for stream in streams) == events
    corpus = sorted((DATA / "ag-ui-corpus").glob("*.json"))
    assert len(corpus) == 68
    for path, stream in zip(corpus, load_probe(probe, corpus).streams, strict=True):
        assert payloads(stream) == json.loads(path.read_bytes())["stream"]


METER = (
    "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    "                                 Dload  Upload   Total   Spent    Left  Speed\n"
)
TICK = "\r100    63    0    63    0     0     52      0 --:--:--  0:00:01 --:--:--    52"
FRAME = 'data: {"text":"a"}\n'


@pytest.mark.parametrize("name", ["x.sse", "x.txt", "x.jsonl"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{METER}{TICK}{FRAME}\n{FRAME}\n", "progress meter"),
        (f"{FRAME}\n{TICK}{FRAME}\n", "progress meter"),
        (f"{FRAME}\n#=#=#{' ' * 70}\r{FRAME}\n", "progress meter"),
        (f"{FRAME}\ncurl: (18) transfer closed\n", "error messages"),
        ('\tmessage\t{"text":"a"}\t12:00:01.123\n' * 2, "EventStream tab"),
        ('delta\t{"text":"a"}\t\n12:00:01.123\n' * 2, "EventStream tab"),
        ("Id\tType\tData\tTime\n1\tmessage\thello\t12:00:01.123\n", "EventStream tab"),
    ],
)
def test_text_from_a_screen_is_refused_with_its_cause(tmp_path, name, text, cause):
    for data in (text.encode(), RESAVED["utf-16"](text)):
        assert cause in refusal(load_file, tmp_path, name, data)


@pytest.mark.parametrize(
    "text",
    [
        FRAME * 3,
        f"{FRAME}\n{FRAME}{FRAME}\n",
        "data: a\ndata: b\ndata: [DONE]\n\n",
        "event: x\ndata: a\nevent: y\ndata: b\n\n",
    ],
)
def test_events_with_no_blank_line_between_them_are_refused(tmp_path, text):
    assert "no blank lines between" in refusal(load_file, tmp_path, "x.sse", text)


@pytest.mark.parametrize(
    "text",
    [
        "data: two\ndata: lines\n\n",
        'data: {"a":\ndata: {"b": 1}\ndata: }\n\n',
        'data: {"text": "  % Total    % Received\\ncurl: (18) x"}\n\n',
        "data: message\tx\t12:00:01.123\n\n",
    ],
)
def test_a_stream_that_only_resembles_such_a_mistake_is_read(tmp_path, text):
    [stream] = load_file(tmp_path, "x.sse", text)
    assert (stream.body, len(stream.events)) == (text.encode(), 1)


@pytest.mark.parametrize(
    ("data", "echoes"),
    [
        ('{"id": "{{request.json.id}}"}', True),
        ('{"id": {{request.json.id}}, "a": 1}', True),
        ('{"run_id": "run-{{request.json.id}}"}', True),
        ('{"text": "{{request.headers.x-name}}"}', True),
        ('{"path": "{{request.path}}"}', True),
        ('{"text": "{{request.path}}"}', False),
        ('{"text": "Hello, {{request.json.name}}, bye"}', False),
        ('{"id": "a", "text": "{{request.user}}"}', False),
    ],
)
def test_a_placeholder_in_a_file_is_filled_only_if_it_looks_deliberate(tmp_path, data, echoes):
    text = f"data: {data}\n\n"
    assert load_file(tmp_path, "x.sse", text)[0].echoes is echoes
    assert load_file(tmp_path, "x.sse", text, "placeholders = true")[0].echoes
    assert not load_file(tmp_path, "x.sse", text, "placeholders = false")[0].echoes


@pytest.mark.parametrize(
    ("encoding", "body"), [("gzip", GZIP), ("br", BROTLI), ("br", SSE), ("zstd", ZSTD)]
)
def test_an_encoding_that_was_removed_is_named(tmp_path, encoding, body):
    [stream] = load_file(tmp_path, "x.yaml", cassette(body, encoding=encoding))
    assert f"compressed with {encoding}" in stream.remarks[0]
    assert load_file(tmp_path, "x.yaml", cassette(SSE))[0].remarks == ()


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [("br", lambda body: brotli.compress(body, quality=1)), ("zstd", zstd.compress)],
)
def test_a_small_body_that_unpacks_to_too_much_is_refused(tmp_path, encoding, pack):
    recording = cassette(pack(bytes(100_000_000)), encoding=encoding)
    assert "larger than the limit" in refusal(load_file, tmp_path, "x.yaml", recording)


@pytest.mark.parametrize(
    "fields",
    [
        {"response": SSE.decode(), "rawHeaders": ["Set-Cookie", SECRET]},
        {"response": SSE.hex(), "responseIsBinary": True, "rawHeaders": {"set-cookie": SECRET}},
        {"response": [GZIP[:5].hex(), GZIP[5:].hex()], "rawHeaders": ["content-encoding", "gzip"]},
    ],
)
def test_a_nock_recording_gives_its_streamed_bodies_alone(tmp_path, fields):
    request = {"scope": "https://host.invalid:443", "method": "POST", "path": "/v1", "status": 200}
    recording = json.dumps([{**request, "response": {"ok": 1}}, {**request, **fields}])
    [stream] = load_file(tmp_path, "x.json", recording)
    assert stream.body == SSE
    turns = load_probe(write_probe(tmp_path), conversation=tmp_path / "x.json").conversation
    assert [(turn.path, turn.reply.body) for turn in turns] == [("/v1", b'{"ok":1}'), ("/v1", b"")]
    assert SECRET not in repr(turns)


def test_a_long_aws_message_is_not_taken_for_utf_16(tmp_path):
    body = aws_message(json.dumps("a" * 70_000).encode())
    assert body[:2] == b"\0\1"
    assert load_file(tmp_path, "x.bin", body)[0].body == body
