"""JSON in a recording, read so that it can be written again with its numbers as they were."""

import json
from dataclasses import dataclass

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import Json
from diffcut._streams.payloads import check_nesting, is_json, too_deep
from diffcut._streams.settings import Items
from diffcut._streams.stream import DONE
from diffcut._system.text_files import clean_text, too_large


@dataclass(frozen=True, slots=True)
class Number:
    text: str


_decoder = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)
parse_at = _decoder.raw_decode


def parse(text: str, first_line: int = 1) -> Json:
    try:
        return _decoder.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        raise UsageError(
            f"Line {line}, column {error.colno} is not valid JSON: {fault}.",
            "Correct it. Raw SSE, or a stream that is broken on purpose, goes in a .sse file.",
        ) from None
    except RecursionError:
        raise too_deep() from None


def write(value: Json) -> str:
    """Compact, and with escapes for all but ASCII."""
    check_nesting(value)
    return _write(value)


def items(texts: list[str]) -> Items:
    """`"[DONE]"` is the only way that a JSON file can hold the bare word."""
    texts = [DONE if text == f'"{DONE}"' else text for text in texts]
    suspects = (text for text in texts if "NaN" in text or "Infinity" in text)
    if all(is_json(text.encode()) for text in suspects):
        return Items(tuple(texts))
    return Items(
        tuple(texts), ("An item holds NaN or Infinity, which JSON lacks. It is sent as text.",)
    )


def _write(value: Json) -> str:
    if isinstance(value, Number):
        return value.text
    if isinstance(value, list):
        return f"[{','.join(map(_write, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{_write(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def read_lines(data: bytes) -> list[Items]:
    text = clean_text(data)
    if len(text) > limits.STREAM_BYTES:
        raise too_large("The stream", limits.STREAM_BYTES)
    texts = []
    for number, line in enumerate(text.split("\n"), 1):
        if item := line.strip(" \t"):
            if item != DONE:
                parse(line, number)
            texts.append(item)
    if len(texts) == 1 and texts[0].startswith("[{"):
        raise UsageError(
            "Its only line is an array, which could be one event or many.",
            "Give it the suffix .json for an event an element, or put one item on each line.",
        )
    return [items(texts)]
