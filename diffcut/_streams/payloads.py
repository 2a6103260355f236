"""An event's text as a value that every later step can encode."""

import json
import math
import re
from typing import NoReturn

from diffcut._common import limits
from diffcut._common.errors import UsageError
from diffcut._common.values import Json, is_deeper

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _int(text: str) -> int | str:
    # No float holds a longer one, so the Node worker would get Infinity.
    return int(text) if len(text) <= 308 else text


_decode = json.JSONDecoder(parse_constant=_no_constant, parse_float=_float, parse_int=_int).decode


def payload(data: bytes) -> Json:
    """Parsed where it is JSON, else the text. A number that no float holds stays text."""
    text = data.decode(errors="replace")
    try:
        value = _decode(text)
    except ValueError:
        return text
    except RecursionError:
        raise too_deep() from None
    if text.count("[") + text.count("{") > limits.NESTING:
        check_nesting(value)
    return _mend(value) if _ESCAPED_SURROGATE.search(text) else value


def is_json(data: bytes) -> bool:
    try:
        _decode(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True


def check_nesting(value: Json) -> None:
    if is_deeper(value, limits.NESTING):
        raise too_deep()


def too_deep() -> UsageError:
    return UsageError(
        f"It nests more than {limits.NESTING} levels deep.", "Flatten or remove that value."
    )


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return _SURROGATE.sub("\ufffd", text)


def _mend(value: Json) -> Json:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, list):
        return [_mend(item) for item in value]
    if isinstance(value, dict):
        return {well_formed(key): _mend(item) for key, item in value.items()}
    return value
