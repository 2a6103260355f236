# /// script
# [tool.diffcut]
# package = "simple-websocket"
# transport = "websocket"
# events = ["one", "two", "three"]
# final_event = false
# ///
import simple_websocket


def replay(cut):
    socket, got = simple_websocket.Client(f"{cut.url}/"), []
    try:
        while (message := socket.receive(cut.timeout)) is not None:
            cut.deliver(message)
            got.append(message)
            cut.content(got)
        raise TimeoutError("no message came")
    except simple_websocket.ConnectionClosed as closed:
        if closed.reason != 1000:
            raise
    finally:
        if socket.connected:
            socket.close()
    return got[-1] if got else None
