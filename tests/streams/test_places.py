from itertools import groupby

from hypothesis import given

from diffcut._streams.places import places
from support.streams import aws_message, sse_bodies, stream_of


def runs(body, framing="sse"):
    """Each phrase, with the offset at which its run starts."""
    groups = groupby(range(len(body) + 1), places(stream_of(body, framing)))
    return [(next(offsets), str(place)) for place, offsets in groups]


def test_sse():
    assert runs("\ufeffevent: a\r\ndata: é!\r\n\r\n: hi\n\nid: 2\ndata: b".encode()) == [
        (0, "start"),
        (1, "inside the BOM"),
        (3, "before event 1"),
        (4, "event 1, inside its name"),
        (12, "event 1, between CR and LF"),
        (13, "event 1, inside its name"),
        (14, "event 1, inside its data"),
        (20, "event 1, inside a UTF-8 character"),
        (21, "event 1, inside its data"),
        (22, "event 1, before its blank line"),
        (23, "event 1, between CR and LF"),
        (24, "event 1, before its blank line"),
        (25, "event 1, between CR and LF"),
        (26, "after event 1"),
        (27, "after event 1, inside a comment"),
        (32, "after event 1"),
        (33, "the unterminated last event, inside its id"),
        (39, "the unterminated last event, inside its data"),
        (45, "the unterminated last event, before its blank line"),
    ]


def test_ndjson():
    assert runs('"é"\r\n\n{}\n'.encode(), "ndjson") == [
        (0, "start"),
        (1, "event 1, inside its data"),
        (2, "event 1, inside a UTF-8 character"),
        (3, "event 1, inside its data"),
        (4, "event 1, before its line ends"),
        (5, "event 1, between CR and LF"),
        (6, "after event 1"),
        (8, "event 2, inside its data"),
        (9, "event 2, before its line ends"),
        (10, "after event 2"),
    ]


def test_eventstream_headers_are_not_taken_for_text():
    assert runs(aws_message('"é"'.encode(), b"\r\n\xc3\xa9"), "eventstream") == [
        (0, "start"),
        (1, "event 1, inside its prelude"),
        (12, "event 1, inside its headers"),
        (16, "event 1, inside its data"),
        (18, "event 1, inside a UTF-8 character"),
        (19, "event 1, inside its data"),
        (20, "event 1, inside its checksum"),
        (24, "after event 1"),
    ]


@given(sse_bodies)
def test_after_an_event_means_that_it_has_arrived(body):
    stream = stream_of(body)
    place = places(stream)
    for number, event in enumerate(stream.events, 1):
        assert str(place(event.end)) == f"after event {number}"
        assert str(place(event.end - 1)).startswith(f"event {number}, ")
