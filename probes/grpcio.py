# /// script
# [tool.diffcut]
# package = "grpcio"
# description = "A call that streams five JSON messages"
# transport = "grpc"
# streams = ["streams/run.jsonl"]
# calls.async.description = "That call on the async client"
# ///
import json

import grpc

from diffcut import Cut

METHOD, ASK = "/demo.Agent/Run", b'{"prompt":"Hello"}'
METADATA = [("x-caller", "probe")]


def replay(cut: Cut) -> object:
    shown = []
    with grpc.insecure_channel(cut.url.removeprefix("http://")) as channel:
        run = channel.unary_stream(METHOD, response_deserializer=json.loads)
        for message in (call := run(ASK, timeout=cut.timeout, metadata=METADATA)):
            cut.deliver(message)
            shown.append(message)
            cut.content(shown)
        return call.code().name


async def replay_async(cut: Cut) -> object:
    shown = []
    async with grpc.aio.insecure_channel(cut.url.removeprefix("http://")) as channel:
        run = channel.unary_stream(METHOD, response_deserializer=json.loads)
        async for message in (call := run(ASK, timeout=cut.timeout, metadata=METADATA)):
            cut.deliver(message)
            shown.append(message)
            cut.content(shown)
        return (await call.code()).name
