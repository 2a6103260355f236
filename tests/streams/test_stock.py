import pytest

from diffcut._common.values import strings_in
from diffcut._model.endings import Extra
from diffcut._probe.loading import input_files, load_probe
from diffcut._streams.framings import added_errors
from diffcut._streams.stock import FORMATS
from diffcut._streams.stream import is_error
from support.inputs import refusal, write_probe
from support.real import TEXT


@pytest.mark.parametrize("name", FORMATS)
def test_a_stock_stream_is_the_same_wherever_it_is_named(tmp_path, name):
    source = f"stock:{name}"
    (stream,) = load_probe(write_probe(tmp_path, f'streams = ["{source}"]')).streams
    assert (stream.name, stream.fails) == (name, False)
    assert not stream.remarks
    texts = [*strings_in([event.payload for event in stream.events])]
    assert "".join(text for text in texts if len(text) > 2 and text in TEXT).startswith(TEXT)
    assert [*map(is_error, added_errors(stream))] == [True]

    assert load_probe(write_probe(tmp_path, f'conversation = "{source}"')).streams == (stream,)
    keys = 'events = [1]\ndone = true\nevent_names = "model"\nerror_event = "x"\nkeep_alive = "y"'
    other = write_probe(tmp_path, f'{keys}\ncontent_type = "application/x-ndjson"')
    assert load_probe(other, [source, source]).streams == (stream,)
    assert load_probe(other, conversation=source).streams == (stream,)
    assert input_files(other, [source], None) == [other]


def test_a_header_that_names_a_stock_stream_may_give_its_own_error_event(tmp_path):
    keys = 'streams = ["stock:anthropic"]\nerror_event.type = "error"'
    (stream,) = load_probe(write_probe(tmp_path, keys)).streams
    assert stream.extras == {
        Extra.ERROR: b'event: error\ndata: {"type":"error"}\n\n',
        Extra.KEEP_ALIVE: b'event: ping\ndata: {"type":"ping"}\n\n',
    }


def test_on_a_websocket_each_event_is_a_message(tmp_path):
    probe = write_probe(tmp_path, 'transport = "websocket"')
    (stream,) = load_probe(probe, ["stock:openai-responses"]).streams
    assert stream.content_type == "application/x-websocket-frames"
    assert stream.events[-1].payload["type"] == "response.completed"
    assert added_errors(stream)[0].payload["type"] == "error"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("stock:gemeni", "Did you mean 'stock:gemini'?"),
        ("stock:OpenAI", "Did you mean 'stock:openai-chat'?"),
        ("stock:", "Choose from: stock:openai-chat, "),
        ("stock:../x", "no stock stream named 'stock:../x'"),
        ("gemini", "write stock:gemini"),
    ],
)
def test_an_unknown_name_is_refused_with_the_nearest(tmp_path, source, expected):
    assert expected in refusal(load_probe, write_probe(tmp_path), [source])
    assert expected in refusal(load_probe, write_probe(tmp_path, f'streams = ["{source}"]'))
