# /// script
# [tool.diffcut]
# package = "langchain-anthropic"
# description = "A chat model's .stream(), with its chunks added up"
# streams = ["stock:anthropic"]
# terminal = [{ chunk_position = "last" }]
# calls.async.description = "That model's .astream()"
# calls.async.edits = "named"
# ///
from typing import Any

from langchain_anthropic import ChatAnthropic

from diffcut import Cut


def replay(cut: Cut) -> object:
    whole = None
    for chunk in model_for(cut).stream("Hello"):
        whole = show(cut, chunk, whole)
    return finish(cut, whole)


async def replay_async(cut: Cut) -> object:
    whole = None
    async for chunk in model_for(cut).astream("Hello"):
        whole = show(cut, chunk, whole)
    return finish(cut, whole)


def model_for(cut: Cut, **options: object) -> Any:
    options = {
        **options,
        "base_url": cut.url,
        "api_key": "dummy",
        "timeout": cut.timeout,
        "max_retries": 0,
    }
    return ChatAnthropic(
        model="m", max_tokens=100, default_headers={"x-caller": "probe"}, **options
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
    return metadata.get("stop_reason")
