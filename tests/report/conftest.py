import json
import os
import select
import shutil
import signal
from contextlib import suppress

import pytest

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-ipc-flooding-protection",  # Tests go through cuts faster than a reader does.
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE = 120
SHIFT = 8
PHONE = 390


def _node(selector, index):
    return f"document.querySelectorAll({json.dumps(selector)})[{index}]"


class Browser:
    """One tab of Chromium, driven over the DevTools pipe: JSON messages, each ended by a NUL."""

    def __init__(self, program, folder):
        self._folder = folder
        self._session = {}
        self._buffer = b""
        self._calls = 0
        self.events = []
        commands, self._write = os.pipe()
        self._read, replies = os.pipe()
        flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        actions = [
            (os.POSIX_SPAWN_DUP2, commands, 3),
            (os.POSIX_SPAWN_DUP2, replies, 4),
            (os.POSIX_SPAWN_OPEN, 2, folder / "log", os.O_WRONLY | os.O_CREAT, 0o600),
        ]
        self._pid = os.posix_spawn(
            program, [program, *flags], os.environ, file_actions=actions, setpgroup=0
        )
        os.close(commands)
        os.close(replies)

    def attach(self):
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._read)
        os.close(self._write)

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        os.write(self._write, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, page, *, width=1280, scheme="light", fragment=""):
        path = self._folder / f"{self._calls}.html"
        path.write_text(page, encoding="utf-8")
        self.resize(width)
        theme = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[theme])
        self._load("Page.navigate", url=path.as_uri() + fragment)

    def reload(self):
        self._load("Page.reload")

    def resize(self, width):
        is_phone = width <= PHONE
        size = {"width": width, "height": 844 if is_phone else 900, "deviceScaleFactor": 1}
        self.call("Emulation.setDeviceMetricsOverride", mobile=is_phone, **size)

    def settle(self):
        """Waits until what the page has scheduled for its next frames is drawn."""
        frame = "await new Promise(requestAnimationFrame);"
        self.evaluate(f"(async () => {{ {frame * 3} }})()")

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{nodes}].map((node) => node.textContent)")

    def boxes(self, selector):
        """Where each element lies on the screen."""
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{nodes}].map((node) => node.getBoundingClientRect().toJSON())")

    def is_in_sight(self, selector, index=0):
        """Whether the element is what the screen shows at its place, and nothing hides it."""
        return self.evaluate(
            f"""{{ const node = {_node(selector, index)};
            const box = [...node.getClientRects()].find((each) => each.width);
            const [x, y] = box ? [box.x + box.width / 2, box.y + box.height / 2] : [-1, -1];
            node.contains(document.elementFromPoint(x, y)); }}"""
        )

    def scroll_to(self, selector, index=0):
        self.evaluate(f"{_node(selector, index)}.scrollIntoView({{block: 'center'}})")
        self.settle()

    def click(self, selector, index=0):
        """As a reader does: it scrolls there first if it has to."""
        if not self.is_in_sight(selector, index):
            self.scroll_to(selector, index)
        box = self.evaluate(f"{_node(selector, index)}.getClientRects()[0].toJSON()")
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def press(self, key, *, shift=False):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=SHIFT * shift)

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def complaints(self):
        """Uncaught exceptions, and what the browser logged, such as a breach of the policy."""
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def _load(self, method, **params):
        self.events.clear()
        self.call(method, **params)
        while not self.seen("Page.loadEventFired"):
            self._receive()
        self.settle()

    def _receive(self):
        while b"\0" not in self._buffer:
            ready = select.select([self._read], [], [], PATIENCE)[0]
            chunk = os.read(self._read, 1 << 20) if ready else b""
            assert chunk, f"Chromium gave no answer:\n{(self._folder / 'log').read_text()}"
            self._buffer += chunk
        raw, _, self._buffer = self._buffer.partition(b"\0")
        message = json.loads(raw)
        if "method" in message:
            self.events.append(message)
        return message


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(shutil.which("chromium"), tmp_path_factory.mktemp("browser"))
    try:
        browser.attach()
        yield browser
    finally:
        browser.close()
