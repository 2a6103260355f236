"""The tuned loop: a plain server, and a probe run against it in one process a side."""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import judge
from diffcut._model.observed import OBSERVED, Raised
from diffcut._system.files import ENVS

HERE = Path(__file__).parent


@contextmanager
def serving(result):
    """Serves row N of a result at /N, and gives the URLs."""
    streams = {sent.stream: sent for sent in result.streams}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            row = result.rows[int(self.path.split("/")[1])]
            sent = streams[row.stream]
            body = sent.body[: row.k if row.cuts == "bytes" else (0, *sent.steps)[row.k]]
            head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
            chunk = b"%x\r\n%s\r\n" % (len(body), body) if body else b""
            end = b"0\r\n\r\n" if row.ending == "clean" else b""
            self.wfile.write(head + b"transfer-encoding: chunked\r\n\r\n" + chunk + end)
            self.close_connection = row.ending != "clean"

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client may leave as soon as it has its answer.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield [f"http://127.0.0.1:{server.server_port}/{n}" for n in range(len(result.rows))]
        server.shutdown()


def seconds(result, loops, folder):
    """`loops` has each side's runtime and probe. It loads no certificates, just as diffcut."""
    variables = {**os.environ, "SSL_CERT_FILE": str(ENVS / "placeholder.crt"), "NO_PROXY": "*"}
    total = 0
    with serving(result) as urls:
        (folder / "cuts.json").write_text(json.dumps(urls))
        for side, (runtime, probe) in loops.items():
            argv = [runtime, HERE / f"plain_loop{probe.suffix}", probe, folder / "cuts.json"]
            began = time.monotonic()
            output = subprocess.check_output(argv, env=variables, stderr=subprocess.DEVNULL)
            total += time.monotonic() - began
            lines = (line for line in output.split(b"\n") if line.startswith(b'{"delivered"'))
            assert_same_verdicts(result, side, result.rows, map(json.loads, lines))
    return total


def assert_same_verdicts(result, side, rows, seen):
    controls = {control.stream: getattr(control, side) for control in result.controls}
    for row, each in zip(rows, seen, strict=True):
        control = controls[row.stream]
        standard = Observation(**{name: getattr(control, name) for name in OBSERVED})
        error = Raised(each.pop("error")) if "error" in each else None
        verdict, *_ = judge(Observation(error=error, **each), standard, row, result.probe.terminal)
        assert verdict == getattr(row, side).verdict, (side, row.id, verdict)
