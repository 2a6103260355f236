# /// script
# dependencies = ["pydantic-ai-slim[openai,anthropic,google]"]
# [tool.diffcut]
# package = "pydantic-ai-slim"
# description = "A model's streamed response, from a chat completion"
# streams = ["stock:openai-chat"]
# terminal = [{ event_kind = "part_end" }]
# calls.responses.description = "The same, from the Responses API"
# calls.responses.streams = ["stock:openai-responses"]
# calls.anthropic.description = "The same, from Anthropic's messages"
# calls.anthropic.streams = ["stock:anthropic"]
# calls.google.description = "The same, from Gemini"
# calls.google.streams = ["stock:gemini"]
# calls.agent.description = "An agent's .run_stream(), on a chat completion"
# calls.agent.edits = "named"
# ///
from typing import Any

from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import Agent, ModelRequest
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from diffcut import Cut


async def replay(cut: Cut, model: Any = None) -> object:
    model = model or OpenAIChatModel("m", provider=openai_at(cut))
    ask, settings = [ModelRequest.user_text_prompt("Hello")], {"timeout": cut.timeout, "seed": 7}
    async with model_request_stream(model, ask, model_settings=settings) as stream:
        async for event in stream:
            cut.deliver(event)
            cut.content(stream.get().text or "")
        cut.result(response := stream.get())
    return response.finish_reason


async def replay_responses(cut: Cut) -> object:
    return await replay(cut, OpenAIResponsesModel("m", provider=openai_at(cut)))


async def replay_anthropic(cut: Cut) -> object:
    client = AsyncAnthropic(base_url=cut.url, api_key="dummy", max_retries=0)
    return await replay(
        cut, AnthropicModel("m", provider=AnthropicProvider(anthropic_client=client))
    )


async def replay_google(cut: Cut) -> object:
    return await replay(
        cut, GoogleModel("m", provider=GoogleProvider(api_key="dummy", base_url=cut.url))
    )


async def replay_agent(cut: Cut) -> object:
    agent = Agent(OpenAIChatModel("m", provider=openai_at(cut)), retries=0)
    async with agent.run_stream("Hello", model_settings={"timeout": cut.timeout}) as run:
        async for text in run.stream_text(debounce_by=None):
            cut.deliver(text)
            cut.content(text)
    cut.result(messages := run.all_messages())
    return messages[-1].finish_reason


def openai_at(cut: Cut) -> Any:
    return OpenAIProvider(
        openai_client=AsyncOpenAI(base_url=cut.url, api_key="dummy", max_retries=0)
    )
