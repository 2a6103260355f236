# /// script
# [tool.diffcut]
# package = "openai-agents"
# description = "A streamed run of an agent, on the Responses API"
# streams = ["stock:openai-responses"]
# calls.chat.description = "The model for chat completions, turning one into Responses events"
# calls.chat.streams = ["stock:openai-chat"]
# ///
from typing import Any

import agents
from openai import AsyncOpenAI

from diffcut import Cut

agents.set_tracing_disabled(True)


async def replay(cut: Cut) -> object:
    texts: list[str] = []
    async with client_for(cut) as client:
        agent = agents.Agent(
            "a", instructions="Be brief.", model=agents.OpenAIResponsesModel("m", client)
        )
        run = agents.Runner.run_streamed(agent, "Hello", max_turns=1)
        async for event in run.stream_events():
            if event.type == "raw_response_event":
                show(cut, event.data, texts)
    cut.result(
        {
            "output": run.final_output,
            "items": run.to_input_list(),
            "usage": run.context_wrapper.usage,
        }
    )
    return run.final_output is not None


async def replay_chat(cut: Cut) -> object:
    texts: list[str] = []
    last = None
    async with client_for(cut) as client:
        model, settings = agents.OpenAIChatCompletionsModel("m", client), agents.ModelSettings()
        ask: Any = "Be brief.", "Hello", settings, [], None, [], agents.ModelTracing.DISABLED
        async for event in model.stream_response(*ask, previous_response_id=None):
            show(cut, event, texts)
            last = event.type
    return last


def client_for(cut: Cut) -> Any:
    return AsyncOpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0)


def show(cut: Cut, event: Any, texts: list[str]) -> None:
    cut.deliver(event)
    texts += [event.delta or ""] if event.type == "response.output_text.delta" else []
    cut.content("".join(texts))
