# /// script
# [tool.diffcut]
# package = "websocket-client"
# transport = "websocket"
# events = ["one", "two", "end"]
# ///
import queue
import threading

import websocket


def replay(cut):
    errors, messages = [], queue.Queue()
    app = websocket.WebSocketApp(
        cut.url,
        on_message=lambda _, message: messages.put(message),
        on_error=lambda _, error: errors.append(error),
        on_close=lambda *_: messages.put(None),
    )
    threading.Thread(target=app.run_forever, daemon=True).start()
    try:
        while (message := messages.get(timeout=cut.timeout)) is not None:
            cut.deliver(message)
            if message == "end":
                break
        if errors:
            raise RuntimeError(errors[0])
        return message
    finally:
        app.close()
