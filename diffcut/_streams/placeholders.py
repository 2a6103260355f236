"""`{{request.…}}` in a stream or a reply, which stands for a field of the client's request."""

import re

MARK = b"{{request."
PLACEHOLDER = re.compile(rb'"\{\{request\.([\w./-]+)\}\}"|\{\{request\.([\w./-]+)\}\}')
# A recorded answer may well quote a template. These forms are what a person writes on purpose:
# a field of the request as a whole value, or any placeholder in an id.
_DELIBERATE = re.compile(
    rb'(?:(?<!\\)"|(?<!\\)":\s*|^data: ?)\{\{request\.(?:json|headers)\.[\w./-]+\}\}(?:["},\r]|$)'
    rb'|(?:^id:|(?:"id|_id|Id|Token|"method|"path)"\s*:\s*"?)[^"\r\n]{0,80}'
    rb"\{\{request\.(?:method|path|json\.|headers\.)",
    re.MULTILINE,
)


def has_placeholder(body: bytes) -> bool:
    return MARK in body and PLACEHOLDER.search(body) is not None


def placeholder_spans(body: bytes) -> list[range]:
    return [range(*match.span()) for match in PLACEHOLDER.finditer(body)]


def is_template(body: bytes) -> bool:
    """Whether a file's placeholders were written to be filled, as far as their form tells."""
    return MARK in body and _DELIBERATE.search(body) is not None
