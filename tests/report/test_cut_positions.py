import pytest

from diffcut._model.records import Sent
from diffcut._model.transport_traits import HTTP
from diffcut._report.cut_positions import Positions
from diffcut._report.document import text_of
from support.results import row, sent


def described(rows, *streams, name_stream=False):
    return "".join(map(text_of, Positions(streams, HTTP).describe(rows, name_stream=name_stream)))


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([row(0), row(1), row(3)], "after 0–1 or 3 of 4 events (closed)"),
        ([row(1), row(1, ending="drop")], "after 1 of 4 events (closed or dropped)"),
        ([row(4)], "after all 4 events"),
        ([row(4, ending="reset")], "after all 4 events (reset)"),
        ([row(0, 1)], "after 0 of 1 event (closed)"),
        ([row(1, 1)], "after its only event"),
        ([row(2, ending="abort")], "after 2 of 4 items (the caller stops reading)"),
        ([row(4, ending="abort"), row(4)], "after all 4 items (the caller stops reading)"),
        ([row(4, spelling="bom")], "after all 4 events, with a byte order mark"),
        ([row(4, spelling="new")], "after all 4 events, with the spelling new"),
        (
            [row(4, spelling=name) for name in ("as-recorded", "lf", "cr", "bom")],
            "after all 4 events, as recorded or written in 3 other ways (lf, cr, bom)",
        ),
        (
            [row(9, 90, cuts="bytes", ending="drop", where="event 1, inside its data")],
            "after 9 of 90 bytes (dropped): event 1, inside its data",
        ),
        (
            [row(1, 90, cuts="splits", spelling="bom", where="inside the BOM")],
            "at its end, having come in two pieces split at byte 1, with a byte order mark: "
            "inside the BOM",
        ),
    ],
)
def test_where_and_how_the_response_stops(rows, text):
    assert described(rows) == text


def test_the_stream_is_named_on_request():
    assert described([row(4)], name_stream=True) == "call: after all 4 events"


@pytest.mark.parametrize(
    ("event", "name"),
    [
        ('event: ping\r\ndata: {"type":"other"}\r\n\r\n', "ping"),
        ('event: message\ndata: {"type":\ndata: "TEXT"}\n\n', "TEXT"),
        ('{"method":"notifications/progress"}\n', "notifications/progress"),
        ('data: {"id":1,"result":{}}\n\n', "the result"),
        ('data: {"error":null,"text":"Hi"}\n\n', 'text: "Hi"'),
        (
            'data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":null}]}\n\n',
            'content: "Hi"',
        ),
        ('data: {"content":"Hi","finish_reason":"stop"}\n\n', 'finish_reason: "stop"'),
        ("data: [DONE]\n\n", "[DONE]"),
        (": hello\n\n", "a comment"),
        ("data: :-)\n\n", ":-)"),
        ('data: {"usage":1}\n\n', None),
        ('data: {"half\n\n', None),
        pytest.param("data: " + "[" * 100_000 + "\n\n", None, id="nested"),
    ],
)
def test_names_the_event_that_a_cut_follows(event, name):
    named = f", the last being {name}" if name else ""
    stream = sent("data: first\n\n", event, "data: last\n\n")
    assert described([row(2, 3)], stream) == f"after 2 of 3 events{named} (closed)"


def test_a_range_names_its_last_event():
    stream = sent("data: a\n\n", "data: b\n\n", "data: c\n\n")
    assert described([row(0, 3), row(1, 3)], stream) == "after 0–1 of 3 events, up to a (closed)"


@pytest.mark.parametrize(
    "stream",
    [sent("data: a\n\n"), Sent("call", "as-recorded", body=b"\xff\xfe", steps=(1, 2))],
    ids=["other length", "binary"],
)
def test_no_event_is_named_by_a_guess(stream):
    assert described([row(1, 2)], stream) == "after 1 of 2 events (closed)"
