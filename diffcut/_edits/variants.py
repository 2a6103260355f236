"""What real servers send, or a protocol tells clients to accept. A new variant is a row here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from diffcut._common.values import Json
from diffcut._edits.edit import ABSENT, Edit, Item, edit_name, items_of, written
from diffcut._edits.operations import (
    FIRST,
    LAST,
    Events,
    Operation,
    add,
    add_copy,
    both,
    more_text,
    put,
    renumbered,
    without,
)
from diffcut._model.records import EditInfo
from diffcut._streams import eventstream
from diffcut._streams.stream import DONE, Stream


class Variant(NamedTuple):
    words: str
    """They follow "when"."""
    reason: str
    """Why a client has to cope with it."""
    operation: Operation
    is_ignorable: bool = False
    """A client may hand on what it adds, or leave that out."""


class Format(NamedTuple):
    sign: Events
    """A stream has the format if it has such an event."""
    variants: Mapping[str, Variant]


_FIRST, _LAST, _ALL = Events(FIRST), Events(LAST), Events()


def _of_any_api(text: Events, path: str) -> dict[str, Variant]:
    """`path` leads to the piece of the answer in the `text` events."""
    return {
        "unknown-field": Variant(
            "every event has a field that is not documented",
            "Providers add fields without a new version of their API.",
            put(_ALL, {"added_later": "sample"}),
            is_ignorable=True,
        ),
        "white-space": Variant(
            "pieces of the text are white space, or begin or end with it",
            "A model's tokens hold the spaces and line breaks of its answer.",
            more_text(text, path, ["1", " 2", " ", "\n\n", "3 "]),
        ),
        "same-text-twice": Variant(
            "two pieces of the text in a row are equal",
            'A model writes 100 as "1", "0" and "0".',
            more_text(text, path, ["1", "0", "0"]),
        ),
        "empty-text": Variant(
            "a piece of the text is empty",
            "A token may end inside a character, so that the server has no text to send yet.",
            more_text(text, path, [""]),
        ),
        "text-like-framing": Variant(
            "pieces of the text are `[DONE]`, `data: ` and `error`",
            "A model can write any text, such as an explanation of streaming.",
            more_text(text, path, [DONE, "data: ", "error"]),
        ),
    }


def _unknown_event(event: Item, reason: str) -> dict[str, Variant]:
    words = "an event of an unknown type comes"
    return {"unknown-event": Variant(words, reason, add(_FIRST, event), is_ignorable=True)}


_DELTA, _CALL = "choices.*.delta", "choices.*.delta.tool_calls.*"
_CHAT_TEXT, _CALLS = Events(has=f"{_DELTA}.content"), Events(has=_CALL)
_FINISH = Events(has="choices.*.finish_reason")
_USAGE = {"prompt_tokens": 412, "completion_tokens": 37, "total_tokens": 449}
_NO_ENVELOPE = {"id": "", "object": "", "created": 0, "model": ""}
_SAFE = {"content_filter_results": {"hate": {"filtered": False, "severity": "safe"}}}
_LOGPROBS = {"content": [{"token": "Grüße", "logprob": -0.25, "bytes": None, "top_logprobs": []}]}


def _later_part_of_call(**values: Json) -> Operation:
    def fill(call: Json) -> Json:
        if not isinstance(call, dict) or call.get("id"):
            return call
        function = {**(call.get("function") or {}), "name": values["name"]}
        return {**call, "id": values["id"], "type": values["type"], "function": function}

    return put(_CALLS, {_CALL: fill})


_OPENAI_CHAT = {
    **_of_any_api(_CHAT_TEXT, "choices.0.delta.content"),
    "usage-only": Variant(
        "the last chunk has usage and no choice",
        "OpenAI sends it under stream_options.include_usage, and some other servers always do.",
        both(add_copy(_LAST, {"choices": [], "usage": _USAGE}), without(_FINISH, "usage")),
    ),
    "usage-in-every-chunk": Variant(
        "every chunk has usage",
        "vLLM and SGLang do this under continuous_usage_stats.",
        put(
            _ALL,
            {"usage": lambda old: old or {**_USAGE, "completion_tokens": 1, "total_tokens": 413}},
        ),
    ),
    "filter-chunk-first": Variant(
        "the first chunk has no choice, and an empty id",
        "Azure OpenAI begins with the results of its filter on the prompt.",
        add(
            _FIRST,
            Item({**_NO_ENVELOPE, "choices": [], "prompt_filter_results": [_SAFE]}),
            before=True,
        ),
        is_ignorable=True,
    ),
    "filter-chunk-last": Variant(
        "a chunk after the last one has a choice with no delta",
        "Azure OpenAI's asynchronous filter sends its results in that way.",
        add(
            _LAST, Item({**_NO_ENVELOPE, "choices": [{"index": 0, "finish_reason": None, **_SAFE}]})
        ),
        is_ignorable=True,
    ),
    "obfuscation": Variant(
        "every chunk has `obfuscation`",
        "OpenAI pads its chunks by default, so that their sizes give nothing away.",
        put(_ALL, {"obfuscation": "Xq7"}),
        is_ignorable=True,
    ),
    "role-in-every-chunk": Variant(
        "every delta has the role",
        "Ollama's compatible API and some gateways repeat it.",
        put(_ALL, {f"{_DELTA}.role": "assistant"}),
    ),
    "null-fields": Variant(
        "a delta's unused fields are null",
        "Servers that are built on Pydantic, such as SGLang, write every field.",
        put(
            _ALL, {f"{_DELTA}.{key}": lambda old: old for key in ("role", "content", "tool_calls")}
        ),
    ),
    "empty-tool-calls": Variant(
        "a delta with text has an empty list of tool calls",
        "Some releases of vLLM, and servers that are built on it, send that.",
        put(_CHAT_TEXT, {f"{_DELTA}.tool_calls": lambda old: old or []}),
    ),
    "reasoning": Variant(
        "the first delta has `reasoning_content`",
        "DeepSeek, vLLM and others send a model's reasoning there.",
        put(_FIRST, {f"{_DELTA}.reasoning_content": lambda old: old or "Let me think."}),
    ),
    "logprobs-first": Variant(
        "the first chunk has log probabilities",
        "A server that sends text in its first chunk sends that text's log probabilities with it.",
        put(_FIRST, {"choices.0.logprobs": lambda old: old or _LOGPROBS}),
    ),
    "audio": Variant(
        "the deltas have pieces of audio",
        "A model that speaks sends its sound and its transcript in pieces, under one id.",
        add_copy(
            Events(FIRST, has=f"{_DELTA}.content"),
            {_DELTA: {"audio": {"id": "audio_1", "transcript": "Good ", "data": "UklG"}}},
            {_DELTA: {"audio": {"transcript": "day.", "data": "RiQA", "expires_at": 1_900_000}}},
        ),
    ),
    "call-without-index": Variant(
        "a tool call has no `index`",
        "Gemini's compatible API leaves it out, and Ollama and mistral.rs have done so.",
        without(_CALLS, f"{_CALL}.index"),
    ),
    "call-with-null-fields": Variant(
        "the later parts of a tool call have a null id, type and name",
        "OpenAI's guide to function calling shows them so.",
        _later_part_of_call(id=None, type=None, name=None),
    ),
    "call-with-empty-fields": Variant(
        "the later parts of a tool call have an empty id and name",
        "Alibaba's compatible API sends empty texts in place of nulls.",
        _later_part_of_call(id="", type="function", name=""),
    ),
}

_COMPLETED = Events(type="response.completed")
_OPENAI_RESPONSES = {
    **_of_any_api(Events(type="response.output_text.delta"), "delta"),
    **_unknown_event(
        Item({"type": "response.added_later"}),
        "OpenAI counts a new type of event as a compatible change.",
    ),
    "keepalive": Variant(
        "a `keepalive` event comes",
        "OpenAI sends it during long requests, although its reference has no such type.",
        add(_FIRST, Item({"type": "keepalive", "sequence_number": 1})),
        is_ignorable=True,
    ),
    "obfuscation": Variant(
        "every delta has `obfuscation`",
        "OpenAI pads its deltas by default, so that their sizes give nothing away.",
        put(Events(has="delta"), {"obfuscation": "Xq7"}),
        is_ignorable=True,
    ),
    "null-output": Variant(
        "`response.output` is null in `response.completed`",
        "The server behind Codex has sent the output only in the events before.",
        put(_COMPLETED, {"response.output": None}),
    ),
    "no-output": Variant(
        "`response.output` is missing in `response.completed`",
        "Users report that of gateways which translate another provider's stream.",
        without(_COMPLETED, "response.output"),
    ),
    "empty-output": Variant(
        "`response.output` is empty in `response.completed`",
        "The server behind Codex has sent the output only in the events before.",
        put(_COMPLETED, {"response.output": []}),
    ),
    "no-usage": Variant(
        "`response.completed` has no usage",
        "The reference makes it optional.",
        without(_COMPLETED, "response.usage"),
    ),
    "done": Variant(
        "`[DONE]` follows the last event",
        "Some gateways end every stream with it.",
        lambda items: items if items[-1].payload == DONE else [*items, Item(DONE, name="")],
        is_ignorable=True,
    ),
}

_MESSAGE_DELTA = Events(type="message_delta")
_JSON_PIECE = Events(FIRST, has="delta.partial_json")
_ANTHROPIC = {
    **_of_any_api(Events(has="delta.text"), "delta.text"),
    **_unknown_event(
        Item({"type": "added_later"}),
        "Anthropic's guide to streaming tells clients to expect new types of event.",
    ),
    "pings": Variant(
        "a `ping` comes before every event",
        "Anthropic's guide to streaming allows any number of them.",
        add(_ALL, Item({"type": "ping"}), before=True),
        is_ignorable=True,
    ),
    "unknown-delta": Variant(
        "a block has a delta of an unknown type",
        "Anthropic has added types of delta, such as citations, within one version of its API.",
        add_copy(Events(FIRST, "content_block_delta"), {"delta": {"type": "added_later_delta"}}),
        is_ignorable=True,
    ),
    "empty-json": Variant(
        "the first piece of a tool's input is empty",
        "Anthropic begins each tool's input so.",
        add_copy(_JSON_PIECE, {"delta.partial_json": ""}, before=True),
    ),
    "no-usage-first": Variant(
        "`message_start` has no usage",
        "An example in Anthropic's guide to streaming has none, and some gateways send none.",
        without(Events(type="message_start"), "message.usage"),
    ),
    "no-usage-last": Variant(
        "`message_delta` has no usage",
        "Users report that of compatible servers such as MiniMax's.",
        without(_MESSAGE_DELTA, "usage"),
    ),
    "all-usage-last": Variant(
        "`message_delta` has new counts of input tokens",
        "Its counts are totals, and tools that run on the server add to the input.",
        put(_MESSAGE_DELTA, {"usage.input_tokens": 955, "usage.cache_read_input_tokens": 128}),
    ),
    "null-usage-last": Variant(
        "the counts of input tokens are null in `message_delta`",
        "The reference allows null there.",
        put(_MESSAGE_DELTA, {"usage.input_tokens": None, "usage.cache_read_input_tokens": None}),
    ),
}

_STOP = Events(LAST, has="candidates.0.finishReason")
_TOKENS = {"promptTokenCount": 412, "candidatesTokenCount": 37, "totalTokenCount": 449}


def _finish_alone(content: Json) -> Operation:
    finish = Events(slice(-2, -1), has="candidates.0.finishReason")
    alone = add_copy(_STOP, {"candidates.0.content": content})
    return both(alone, without(finish, "candidates.0.finishReason"))


_GEMINI = {
    **_of_any_api(
        Events(has="candidates.0.content.parts.0.text"), "candidates.0.content.parts.0.text"
    ),
    "usage-only": Variant(
        "the last chunk has usage and no candidate",
        "The reference makes `candidates` optional.",
        add_copy(_LAST, {"candidates": ABSENT, "usageMetadata": _TOKENS}),
    ),
    "empty-usage": Variant(
        "the first chunk has usage with no counts",
        "Vertex AI has sent the counts only in the last chunk.",
        put(_FIRST, {"usageMetadata": {}}),
    ),
    "finish-without-parts": Variant(
        "the finish reason comes in a chunk with no parts",
        "Some Gemini models send it apart from the last text.",
        _finish_alone({"role": "model"}),
    ),
    "finish-without-content": Variant(
        "the finish reason comes in a chunk with no content",
        "The reference makes `content` optional, and a filtered answer has none.",
        _finish_alone(ABSENT),
    ),
    "signature": Variant(
        "the last part has a `thoughtSignature`",
        "Thinking models sign a part, which the caller has to send back.",
        put(_LAST, {"candidates.0.content.parts.0.thoughtSignature": "c2lnbmVk"}),
    ),
    "no-index": Variant(
        "a candidate has no `index`",
        "The JSON form of protocol buffers leaves a zero out.",
        put(_ALL, {"candidates.*.index": lambda old: old or ABSENT}),
    ),
}

_BEDROCK = {
    **_unknown_event(
        Item({"detail": "sample"}, name="addedLater"),
        "AWS tells clients to pass over members of a union that they do not know.",
    ),
    **_of_any_api(Events(has="delta.text"), "delta.text"),
    "padding": Variant(
        "every event has the field `p`",
        "Bedrock pads its events, so that their sizes give nothing away.",
        put(_ALL, {"p": "abcdefgh"}),
        is_ignorable=True,
    ),
}

_OLLAMA = {
    **_of_any_api(Events(has="message.content"), "message.content"),
    "no-counts": Variant(
        "the last line has no count of the prompt's tokens",
        "Ollama leaves a zero out, as when the prompt is in its cache.",
        without(_LAST, "prompt_eval_count", "prompt_eval_duration"),
    ),
    "thinking": Variant(
        "the first line has `thinking`",
        "Thinking models send it, unless the request turns that off.",
        put(_FIRST, {"message.thinking": lambda old: old or "Let me think."}),
    ),
    "no-reason": Variant(
        "the last line has no `done_reason`",
        "Older releases of Ollama, and servers that imitate it, send none.",
        without(_LAST, "done_reason"),
    ),
}


def _where_notifications_may_come(items: list[Item]) -> list[Item]:
    """In some protocols, such as A2A, every event is a further result of the one request."""
    if len(Events(has="result").among(items)) == len(items) > 1:
        return items
    notification = Item({"jsonrpc": "2.0", "method": "notifications/added_later"})
    return add(_FIRST, notification, before=True)(items)


_JSON_RPC = {
    "unknown-notification": Variant(
        "a notification of an unknown method comes first",
        "JSON-RPC has no answer to a notification, so a client can only pass over it.",
        _where_notifications_may_come,
        is_ignorable=True,
    ),
    "unknown-field": Variant(
        "the result and the parameters have a field that is not documented",
        "Protocols on JSON-RPC, such as MCP and LSP, grow by such fields.",
        put(_ALL, {"result.added_later": "sample", "params.added_later": "sample"}),
        is_ignorable=True,
    ),
    "stray-response": Variant(
        "a response to another request comes first",
        "The response to a cancelled request may still arrive.",
        add(_FIRST, Item({"jsonrpc": "2.0", "id": 9999, "result": {}}), before=True),
        is_ignorable=True,
    ),
}

FORMATS = {
    "openai-chat": Format(Events(has="choices.0.delta"), _OPENAI_CHAT),
    "openai-responses": Format(Events(type="response.completed"), _OPENAI_RESPONSES),
    "anthropic": Format(Events(type="message_start", has="message"), _ANTHROPIC),
    "gemini": Format(Events(has="candidates.0.content.parts"), _GEMINI),
    "bedrock": Format(Events(has="contentBlockIndex"), _BEDROCK),
    "ollama": Format(Events(has="done_reason"), _OLLAMA),
    "json-rpc": Format(Events(has="jsonrpc"), _JSON_RPC),
}
"""Those of the providers have the names of their stock streams."""


def _raw(data: bytes) -> Operation:
    return lambda items: [items[0], Item(None, raw=data), *items[1:]]


OF_FRAMINGS = {
    "sse": {
        "empty-data": Variant(
            "an event has empty data",
            "The standard allows it, and MCP servers and gateways send it to keep a stream alive.",
            _raw(b"data:\n\n"),
            is_ignorable=True,
        ),
        "named-ping": Variant(
            "an event named `ping` has data that is not JSON",
            "Servers on older releases of sse-starlette send the time in that way.",
            _raw(b"event: ping\ndata: 2026-01-01 00:00:00\n\n"),
            is_ignorable=True,
        ),
        "unknown-line": Variant(
            "a line is a field that SSE does not have",
            "The standard tells a reader to ignore it.",
            _raw(b"added-later: sample\n"),
            is_ignorable=True,
        ),
        "blank-line": Variant(
            "a further blank line follows an event",
            "The standard tells a reader to ignore a block with no data.",
            _raw(b"\n"),
            is_ignorable=True,
        ),
    },
    "ndjson": {
        "blank-line": Variant(
            "a blank line comes between two events",
            "The NDJSON specification lets a reader ignore it, and proxies use it as a ping.",
            _raw(b"\n"),
            is_ignorable=True,
        ),
    },
}


CHARSET = "charset"
"""The one variant of a response's headers."""


def format_of(stream: Stream) -> str | None:
    items = items_of(stream)
    return next((name for name, each in FORMATS.items() if each.sign.among(items)), None)


def variants(stream: Stream, *, wire: bool) -> Iterator[Edit]:
    """Those that change the stream."""
    name, items = format_of(stream), _named(stream, items_of(stream))
    tables = (
        FORMATS[name].variants if name else {},
        OF_FRAMINGS.get(stream.framing, {}) if wire else {},
    )
    for key, variant in (row for table in tables for row in table.items()):
        if (done := variant.operation(items)) != items:
            info = EditInfo(variant.words, variant.reason, variant.is_ignorable)
            made = partial(written, stream, renumbered(done, "sequence_number"))
            yield Edit(edit_name("variant", key), info, made)
    if wire and stream.framing in OF_FRAMINGS and not stream.transport.has_messages:
        yield _charset(stream)


def _charset(stream: Stream) -> Edit:
    plain, had_one, _ = stream.content_type.partition(";")
    info = EditInfo(
        f"the content type {'has no' if had_one else 'has a'} charset",
        "Some servers, such as those on Starlette, name the charset, and others do not.",
    )
    made = partial(replace, stream, content_type=plain if had_one else f"{plain}; charset=utf-8")
    return Edit(edit_name("variant", CHARSET), info, made)


def _named(stream: Stream, items: Sequence[Item]) -> list[Item]:
    """With the name that a copy of each has to have."""
    names = [event.name for event in stream.events]
    if stream.framing == "eventstream":
        names = [*eventstream.event_types(stream.body)]
    return [item._replace(name=name) for item, name in zip(items, names, strict=True)]
