"""The baselines: a plain server, and a probe run against it with no isolation."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from diffcut._judge.observation import Observation
from diffcut._judge.verdicts import judge
from diffcut._model.result import Raised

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


def loop(runtime, probe, urls, folder):
    """One process for all the URLs. Gives its seconds, and what it saw at each."""
    (folder / "cuts.json").write_text(json.dumps(urls))
    script = HERE / f"plain_loop{probe.suffix}"
    began = time.monotonic()
    output = subprocess.run(
        [*runtime, script, probe, folder / "cuts.json"], capture_output=True, text=True, check=True
    ).stdout
    seen = [json.loads(line) for line in output.split("\n") if line.startswith('{"delivered"')]
    return time.monotonic() - began, seen


def assert_same_verdicts(result, side, rows, seen):
    controls = {control.stream: getattr(control, side) for control in result.controls}
    for row, each in zip(rows, seen, strict=True):
        control = controls[row.stream]
        standard = Observation(control.settled, None, control.delivered, control.content)
        error = Raised(each.pop("error")) if "error" in each else None
        verdict, _ = judge(Observation(error=error, **each), standard, row, result.probe.terminal)
        assert verdict == getattr(row, side).verdict, (side, row.id, verdict)
