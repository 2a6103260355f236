"""What the tests' loopback servers share."""

import threading


class Serving:
    """Runs a subclass's `_server` in a thread for the length of a `with` block."""

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
