# /// script
# [tool.diffcut]
# package = "openai"
# description = "A Responses stream with a function call"
# streams = ["streams/response.jsonl"]
# event_names = "type"
# failure = ["failed"]
# ///
from openai import OpenAI

from diffcut import Cut


def replay(cut: Cut) -> object:
    shown: dict[int, str] = {}
    with (
        OpenAI(base_url=cut.url, api_key="dummy", timeout=cut.timeout, max_retries=0) as client,
        client.responses.stream(model="m", input="Hello") as stream,
    ):
        for event in stream:
            cut.deliver(event.type)
            if event.type.endswith(".delta"):
                shown[event.output_index] = shown.get(event.output_index, "") + event.delta
                cut.content(list(shown.values()))
        return stream.get_final_response().status
