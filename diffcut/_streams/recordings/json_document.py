"""A JSON file: an array of items, an object with a `stream` array, or a recording of requests."""

from collections.abc import Sequence

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._streams.recordings import har, json_text, nock, responses, vcr
from diffcut._streams.settings import Items
from diffcut._system.text_files import clean_text, too_large


def read(data: bytes) -> Sequence[Items | responses.Response]:
    text = clean_text(data)
    if responses.sniff(text.encode()) == "ndjson":  # JSON Lines often go by this suffix too.
        return json_text.read_lines(data)
    document = json_text.parse(text)
    if isinstance(document, dict):
        if "stream" in document:
            document = document["stream"]
        elif "log" in document:
            return har.responses(document)
        elif document.keys() & vcr.LISTS:
            return vcr.responses(document)
    if not isinstance(document, list):
        raise UsageError(
            "It holds neither an array of items nor an object with a 'stream' array.",
            "Put the items in an array, or one a line in a .jsonl file.",
        )
    if nock.is_recording(document):
        return nock.responses(document)
    texts, size = [], 0
    for item in document:
        texts.append(json_text.write(item))
        if (size := size + len(texts[-1])) > limits.STREAM_BYTES:
            raise too_large("The stream", limits.STREAM_BYTES)
    return [json_text.items(texts)]
