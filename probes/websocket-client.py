# /// script
# [tool.diffcut]
# package = "websocket-client"
# description = "A connection, reading five JSON messages until the server closes"
# transport = "websocket"
# streams = ["streams/run.jsonl"]
# calls.app.description = "A WebSocketApp with its callbacks, on those messages"
# ///
import json
import queue
import threading

import websocket

from diffcut import Cut

HEADER, LAST = {"x-caller": "probe"}, "RUN_FINISHED"


def replay(cut: Cut) -> object:
    shown: list[object] = []
    socket = websocket.create_connection(cut.url, cut.timeout, header=HEADER)
    try:
        while True:
            opcode, data = socket.recv_data()  # `recv` would hide the code of a close.
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                if (code := int.from_bytes(data[:2], "big")) != websocket.STATUS_NORMAL:
                    raise ConnectionError(f"closed with {code} {data[2:].decode()}")
                break
            if not show(
                cut, data.decode() if opcode == websocket.ABNF.OPCODE_TEXT else data, shown
            ):
                break
    finally:
        socket.close(timeout=0.2)  # A silent server does not answer a close.
    return shown[-1] if shown else None


def replay_app(cut: Cut) -> object:
    shown: list[object] = []
    news: queue.Queue[object] = queue.Queue()
    callbacks = {name: lambda _, it: news.put(it) for name in ("on_message", "on_error")}
    app = websocket.WebSocketApp(cut.url, HEADER, on_close=lambda *_: news.put(None), **callbacks)
    threading.Thread(target=app.run_forever, daemon=True).start()
    try:
        while isinstance(message := news.get(timeout=cut.timeout), (str, bytes)):
            if not show(cut, message, shown):
                return shown[-1]
    finally:
        app.close(timeout=0.2)
    if message is not None:
        raise message if isinstance(message, Exception) else ConnectionError(str(message))
    return shown[-1] if shown else None


def show(cut: Cut, message: "str | bytes", shown: list[object]) -> bool:
    """Returns whether more is to come."""
    cut.deliver(message)
    try:
        shown.append(json.loads(message))
    except ValueError:
        shown.append(message)
    cut.content(shown)
    return LAST not in str(message)
