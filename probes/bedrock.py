# /// script
# [tool.diffcut]
# package = "botocore"
# description = "A Bedrock answer through converse_stream()"
# streams = ["stock:bedrock"]
# ///
from contextlib import closing

from botocore.config import Config
from botocore.session import get_session

from diffcut import Cut

MESSAGES = [{"role": "user", "content": [{"text": "Hello"}]}]


def replay(cut: Cut) -> object:
    client = get_session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=cut.url,
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        config=Config(read_timeout=cut.timeout, retries={"total_max_attempts": 1}),
    )
    text, stop_reason = "", None
    with closing(client.converse_stream(modelId="m", messages=MESSAGES)["stream"]) as stream:
        for event in stream:
            cut.deliver(event)
            [body] = event.values()
            text += body.get("delta", {}).get("text", "")
            cut.content(text)
            stop_reason = body.get("stopReason", stop_reason)
    return stop_reason
