import pytest

from diffcut._judge.error_signs import ErrorSigns
from diffcut._judge.observation import Observation
from diffcut._streams import sse
from diffcut._streams.stream import Stream, ends_in_error

TEXT = 'data: {"text": "An error is human."}\n\n'


def stream(text):
    body = (TEXT + text).encode()
    return Stream("s", "", "sse", body, *sse.read(body)[:2])


@pytest.mark.parametrize(
    ("end", "fails"),
    [
        ("event: error\ndata: it fell over\n\n", True),
        ('data: {"type": "error"}\n\n', True),
        ('data: {"error": {"code": 500}}\n\ndata: [DONE]\n\n', True),
        ('data: {"type": "response.failed"}\n\n', True),
        ('data: {"error": null}\n\n', False),
        ('data: {"error": false}\n\n', False),
        ('data: {"result": {"error": "inner"}}\n\n', False),
        ('data: {"error": "early"}\n\n' + TEXT, False),
        ("data: [DONE]\n\n", False),
    ],
)
def test_a_stream_that_ends_with_an_error_event(end, fails):
    assert ends_in_error(stream(end).events) is fails


@pytest.mark.parametrize(
    ("seen", "handed_on"),
    [
        ({}, False),
        ({"delivered": ["An error is human.", [], None]}, False),
        ({"delivered": ["RUN_FINISHED"]}, False),
        ({"delivered": ["error"]}, True),
        ({"delivered": ["RUN_ABORTED"]}, True),
        ({"delivered": [{"error": {"code": 500}}]}, True),
        ({"delivered": ['{"error": {"message": "it fell over"}}']}, True),
        ({"notes": {"onError": "Server: it fell over"}}, True),
        ({"settled": "error"}, True),
    ],
)
def test_handing_the_error_on(seen, handed_on):
    signs = ErrorSigns.of(stream('data: {"error": {"message": "it fell over"}}\n\n'))
    observed = Observation(content="An error is human.", **seen)
    assert signs.handed_on(observed, ["RUN_FINISHED", "RUN_ABORTED"]) is handed_on
