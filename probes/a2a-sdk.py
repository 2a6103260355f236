# /// script
# [tool.diffcut]
# package = "a2a-sdk"
# description = "A streamed task over JSON-RPC, with an artifact in two parts"
# streams = ["streams/a2a.jsonl"]
# error_event.jsonrpc = "2.0"
# error_event.id = "{{request.json.id}}"
# error_event.error = { code = -32603, message = "The agent is overloaded" }
# ///
import httpx
from a2a.client import ClientConfig, ClientFactory, minimal_agent_card
from a2a.types import Message, Part, Role, SendMessageRequest
from google.protobuf.json_format import MessageToDict

from diffcut import Cut

MESSAGE = Message(message_id="m", role=Role.ROLE_USER, parts=[Part(text="Hello")])


async def replay(cut: Cut) -> object:
    card = minimal_agent_card(cut.url, ["JSONRPC"])
    card.capabilities.streaming = True
    text, state = "", None
    async with httpx.AsyncClient(timeout=cut.timeout) as http:
        client = ClientFactory(ClientConfig(httpx_client=http)).create(card)
        async for event in client.send_message(SendMessageRequest(message=MESSAGE)):
            cut.deliver(MessageToDict(event))
            text += "".join(part.text for part in event.artifact_update.artifact.parts)
            cut.content(text)
            state = event.status_update.status.state or event.task.status.state or state
    return state
