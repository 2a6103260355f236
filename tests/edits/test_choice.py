"""Which edits a stream gets, and what each does to it."""

import json
import shlex
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffcut._edits import variants
from diffcut._edits.choice import edit_named, edits_of, with_rich_streams
from diffcut._edits.diff_words import DiffWords, Line, diff_words
from diffcut._edits.edit import items_of, written
from diffcut._edits.mechanical import mechanical
from diffcut._model.transport_traits import TRANSPORT_TRAITS
from diffcut._probe.loading import load_probe
from diffcut._streams import framings
from diffcut._streams.settings import Body, Items, StreamSettings, to_stream
from diffcut._streams.stock import FORMATS, stock_stream

STOCK = [name + rich for name in FORMATS for rich in ("", "+rich")]
WORDS = DiffWords(("container",), (("type", "a/b"), ("finish_reason", "length")))
REQUEST = {"method": "POST", "path": "/v1/chat"}


def stock(name):
    return stock_stream(f"stock:{name}", StreamSettings())


def every_edit(stream):
    probe = replace(load_probe("ollama"), streams=(stream,))
    return probe, [*edits_of(probe, {stream.name: [REQUEST]}, WORDS)]


def payloads(stream):
    return [event.payload for event in stream.events]


def edited(stream, name):
    return edit_named(name, every_edit(stream)[0], stream.name, [REQUEST]).make()


@pytest.mark.parametrize("name", STOCK)
@pytest.mark.parametrize("events", [0, 1, 2])
def test_a_stream_with_hardly_any_events_can_be_edited(name, events):
    whole = stock(name)
    data = whole.body[: whole.offset(events)] or b"Hello"
    if whole.framing == "eventstream" and not events:
        data = b""
    _, edits = every_edit(to_stream("short", Body(data, whole.framing), StreamSettings()))

    assert edits
    assert {edit.make().name for edit in edits} == {"short"}


@pytest.mark.parametrize("name", STOCK)
def test_each_edit_of_a_stock_stream_changes_it_and_has_a_name_of_its_own(name):
    stream = stock(name)
    _, edits = every_edit(stream)
    assert variants.format_of(stream) == name.removesuffix("+rich")
    assert len({edit.name for edit in edits}) == len(edits)
    for edit in edits:
        made, cut = edit.applied()
        assert (shlex.quote(edit.name), cut.id.count("/")) == (edit.name, 4)
        assert made.events == framings.read(made.framing, made.body).events
        is_changed = (made.body, made.content_type) != (stream.body, stream.content_type)
        is_swap_of_equals = edit.name.startswith("edit:swap")
        assert is_changed or cut.edit_kind == "answer" or is_swap_of_equals, edit.name


@pytest.mark.parametrize("name", variants.FORMATS)
def test_every_variant_has_a_reason_and_applies_to_a_built_in_stream(name):
    streams = [stock(name), stock(f"{name}+rich")] if name in FORMATS else load_probe("mcp").streams
    made = {edit.name for stream in streams for edit in variants.variants(stream, wire=False)}
    rows = variants.FORMATS[name].variants
    assert made == {f"variant:{key}" for key in rows}
    assert all(row.reason.endswith(".") for row in rows.values())


@pytest.mark.parametrize("name", ["anthropic", "openai-chat"])
def test_an_edits_name_is_enough_to_make_it_again(name):
    probe, edits = every_edit(stream := stock(name))
    narrower = [each for edit in edits for each in (*edit.narrower(), *edit.instead())]
    for edit in [*edits[::7], *edits[-12:], *narrower]:
        assert edit_named(edit.name, probe, stream.name, [REQUEST]).make() == edit.make()
    assert edit_named("edit:null-nothing@1", probe, stream.name, [REQUEST]) is None


def test_an_edit_keeps_all_other_bytes():
    body = b'\xef\xbb\xbf: hi\r\n\r\nid: 7\r\nevent: a\r\ndata: {"x": 1,\r\ndata: "y": 2}\r\n\r\n'
    stream = to_stream("s", Body(body + b'data: {"x":  3}\r\n\r\n: bye', "sse"), StreamSettings())
    assert edited(stream, "edit:null-x@1").body == (
        b'\xef\xbb\xbf: hi\r\n\r\nid: 7\r\nevent: a\r\ndata: {"x":null,"y":2}\r\n\r\n'
        b'data: {"x":  3}\r\n\r\n: bye'
    )


def test_further_text_reaches_the_events_that_repeat_all_of_it():
    events = payloads(edited(stock("openai-responses"), "variant:same-text-twice"))
    text = "".join(event["delta"] for event in events if "delta" in event)
    assert "100" in text
    assert events[-1]["response"]["output"][0]["content"][0]["text"] == text
    assert [event["sequence_number"] for event in events] == [*range(len(events))]


def test_every_index_is_shifted_at_once():
    events = payloads(edited(stock("anthropic+rich"), "edit:shift-index"))
    assert {event["index"] for event in events if "index" in event} == {1, 2, 3, 4, 5}


def test_a_long_stream_gets_no_more_edits_than_a_short_one():
    first, piece, *_, last, done = items_of(short := stock("openai-chat"))
    long = written(short, [first, *[piece] * 1500, last, done])
    assert len(mechanical(long, WORDS, set())) == len(mechanical(short, WORDS, set()))


def test_a_rich_stream_is_added_for_a_providers_format_alone():
    assert [it.name for it in with_rich_streams(load_probe("openai")).streams] == [
        "chat",
        "openai-chat+rich",
    ]
    assert [it.name for it in with_rich_streams(load_probe("mcp")).streams] == ["call"]


def test_the_words_of_a_diff():
    lines = [
        Line("import os.path", False, True),
        Line("    obfuscation: Optional[str] = None", False, True),
        Line("    total = self.sum + event.usage", True, False),
        Line("    total = self.sum + event.usage + event.delta.container.strip()", False, False),
        Line('    if choice["finish_reason"] in ("length", "content_filter"):', False, False),
        Line("    case 'response.queued':", False, False),
    ]
    words = diff_words(lines)
    assert {"delta", "container", "finish_reason", "obfuscation"} <= {*words.fields}
    assert words.fields[-1] == "usage"
    assert {*words.fields}.isdisjoint(["path", "sum", "strip"])
    assert words.values == (
        ("finish_reason", "length"),
        ("finish_reason", "content_filter"),
        ("type", "response.queued"),
    )


KEYS = st.sampled_from(["type", "index", "a", "b/c", "é", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["", "x", "ü\u2028"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=60)
@given(st.lists(VALUES, min_size=1, max_size=3), st.sampled_from([*TRANSPORT_TRAITS.values()]))
def test_any_json_on_any_transport_can_be_edited(values, transport):
    stream = to_stream(
        "s", Items(tuple(map(json.dumps, values))), StreamSettings(transport=transport)
    )
    assert written(stream, items_of(stream)) == stream
    for edit in every_edit(stream)[1]:
        made, cut = edit.applied()
        assert abs(len(made.events) - len(values)) <= 1
        assert cut.k <= cut.of


def test_only_named_keeps_the_named_fields_and_the_edits_of_whole_events():
    edits = mechanical(stock("openai-chat"), DiffWords(("role",)), set(), only_named=True)
    assert {edit.field for edit in edits} == {"role", "index", ""}
    assert edits[0].name == "edit:null-choices.0.delta.role@1"


@pytest.mark.parametrize(
    ("name", "second"),
    [
        ("halve@2", b'event: b\ndata: {"x"\n\n'),
        ("null@2", b"event: b\ndata: null\n\n"),
        ("join@2", b'event: b\ndata: {"x":123}\n'),
    ],
)
def test_a_malformed_event(name, second):
    first, last = b'event: a\ndata: {"x":1}\n\n', b"data: {}\n\n"
    body = first + b'event: b\ndata: {"x":123}\n\n' + last
    stream = to_stream("s", Body(body, "sse"), StreamSettings())
    assert edited(stream, f"edit:{name}").body == first + second + last
    assert b"event:" not in edited(stream, "edit:omit-names").body


@pytest.mark.parametrize(("probe", "gets_one"), [("mcp", True), ("a2a-sdk", False)])
def test_a_stream_of_results_alone_gets_no_notification(probe, gets_one):
    names = [each.name for each in variants.variants(load_probe(probe).streams[0], wire=True)]
    assert ("variant:unknown-notification" in names) == gets_one
