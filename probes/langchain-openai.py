# /// script
# [tool.diffcut]
# package = "langchain-openai"
# description = "A chat model's .stream(), with its chunks added up"
# streams = ["stock:openai-chat"]
# terminal = [{ chunk_position = "last" }]
# calls.async.description = "That model's .astream()"
# calls.async.edits = "named"
# calls.responses.description = "That model on the Responses API"
# calls.responses.streams = ["stock:openai-responses"]
# ///
from typing import Any

from langchain_openai import ChatOpenAI

from diffcut import Cut


def replay(cut: Cut, **options: object) -> object:
    whole = None
    for chunk in model_for(cut, **options).stream("Hello"):
        whole = show(cut, chunk, whole)
    return finish(cut, whole)


async def replay_async(cut: Cut) -> object:
    whole = None
    async for chunk in model_for(cut).astream("Hello"):
        whole = show(cut, chunk, whole)
    return finish(cut, whole)


def replay_responses(cut: Cut) -> object:
    return replay(cut, use_responses_api=True)


def model_for(cut: Cut, **options: object) -> Any:
    options = {
        **options,
        "base_url": cut.url,
        "api_key": "dummy",
        "timeout": cut.timeout,
        "max_retries": 0,
    }
    return ChatOpenAI(
        model="m", stream_usage=True, default_headers={"x-caller": "probe"}, **options
    )


def show(cut: Cut, chunk: Any, whole: Any) -> Any:
    """Returns the sum of the chunks so far."""
    cut.deliver(chunk)
    whole = chunk if whole is None else whole + chunk
    cut.content(str(whole.text))
    return whole


def finish(cut: Cut, whole: Any) -> object:
    cut.result(whole)
    metadata = whole.response_metadata if whole else {}
    return metadata.get("finish_reason") or metadata.get("status")
