"""JSON Lines: one item a line, kept as it is written."""

from diffcut._model import limits
from diffcut._model.errors import UsageError
from diffcut._streams.recordings import json_text
from diffcut._streams.recordings.recorded import Items
from diffcut._streams.stream import DONE
from diffcut._system.text_files import clean_text, too_large


def read(data: bytes) -> list[Items]:
    text = clean_text(data)
    if len(text) > limits.STREAM_BYTES:
        raise too_large("The stream", limits.STREAM_BYTES)
    texts = []
    for number, line in enumerate(text.split("\n"), 1):
        if item := line.strip(" \t"):
            if item != DONE:
                json_text.parse(line, number)
            texts.append(item)
    if len(texts) == 1 and texts[0].startswith("[{"):
        raise UsageError(
            "Its only line is an array, which could be one event or many.",
            "Give it the suffix .json for an event an element, or put one item on each line.",
        )
    return [json_text.items(texts)]
