"""Starting and stopping `diffcut record`, and replaying what it saves."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from diffcut._commands.cli.main import main
from diffcut._common import limits
from diffcut._probe.conversation import load_conversation
from diffcut._streams.settings import StreamSettings
from support.kit import DIFFCUT, STREAM

FETCH = "import os, urllib.request as u; print(u.urlopen(os.environ['DIFFCUT_URL'] + '/c').read())"


def python(*lines):
    return "--", sys.executable, "-c", "\n".join(lines)


def whole(to):
    to.stream(STREAM.encode())


@pytest.mark.parametrize(
    ("then", "code"), [("pass", 0), ("exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)]
)
def test_the_command_finds_the_address_and_gives_the_exit_code(serve, record, then, code):
    server, proxy = serve(whole), serve()
    env = {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": "", "PYTHONUNBUFFERED": "1"}
    recorder = record(server.url + "/v1", *python(FETCH, then), env=env).wait()
    assert (recorder.code, recorder.out) == (code, f"{STREAM.encode()}\n")
    assert ([seen.target for seen in server.seen], proxy.seen) == (["/v1/c"], [])
    assert recorder.responses[0]["content"]["text"] == STREAM
    assert recorder.said.endswith("diffcut new pypi:NAME --stream out.har\n")
    assert (f"failed with exit code {code}" in recorder.said) == bool(code)


def test_the_file_has_the_fields_that_har_1_2_requires(serve, record):
    recorder = record(serve(whole).url).listen()
    recorder.ask(body=b"{}").read()
    log = json.loads(recorder.stop().file.read_bytes())["log"]
    [entry] = log["entries"]
    shared = "httpVersion cookies headers headersSize bodySize"
    for part, names in [
        (log["creator"], "name version"),
        (entry, "startedDateTime time request response cache timings"),
        (entry["request"], f"method url queryString postData {shared}"),
        (entry["request"]["postData"], "mimeType text"),
        (entry["response"], f"status statusText content redirectURL {shared}"),
        (entry["response"]["content"], "size mimeType text"),
        (entry["timings"], "send wait receive"),
    ]:
        assert {name for name in part if not name.startswith("_")} == set(names.split())
    assert (log["version"], entry["time"]) == ("1.2", sum(entry["timings"].values()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_saves_what_has_come_and_ends_the_command(serve, record, tmp_path, number):
    def answer(to):
        to.begin()
        to.chunks(b"data: 1\n\n")
        to.wait_for_hang_up()

    command = python(
        "import os, signal, subprocess, time, urllib.request as u",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)",
        "child = subprocess.Popen(['sleep', '99'])",
        "(response := u.urlopen(os.environ['DIFFCUT_URL'])).readline()",
        "print(os.getpid(), child.pid, flush=True)",
        "time.sleep(99)",
    )
    recorder = record(serve(answer).url, *command)
    family = [psutil.Process(int(pid)) for pid in recorder.process.stdout.readline().split()]
    recorder.process.send_signal(number)
    [response] = recorder.stop(number).responses
    assert (recorder.code, response["content"]["text"]) == (130, "data: 1\n\n")
    assert response["_incomplete"] == "the recording was stopped"
    assert len(family) == 2 and not [it for it in family if is_alive(it)]
    assert [path.name for path in tmp_path.iterdir()] == ["out.har"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_recorder_has_saved_each_finished_response(serve, record, tmp_path):
    size = limits.MIB  # The client would be quicker than a save that came after the last byte.

    def answer(to):
        body = to.path.encode().ljust(size)
        to.plain(body) if to.path in ("/1", "/4") else to.stream(body)

    recorder = record(serve(answer).url).listen()
    for number in range(1, 6):
        recorder.ask(f"/{number}").read()
        assert len(recorder.entries) == number
    texts = [each["content"]["text"] for each in recorder.stop(signal.SIGKILL).responses]
    assert texts == [f"/{number}".ljust(size) for number in range(1, 6)]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_a_script_can_stop_a_recorder_in_the_background(serve, tmp_path):
    script = 'mkfifo url; "$@" > url & read address < url; kill -INT $!; wait $!'
    argv = [*DIFFCUT, "record", "--upstream", serve().url, "--output", "out.har"]
    done = subprocess.run(
        ["sh", "-c", script, "sh", *argv], cwd=tmp_path, capture_output=True, text=True, timeout=30
    )
    assert done.returncode == 4 and "Nothing was recorded" in done.stderr


def test_a_command_that_asks_nothing(serve, record):
    recorder = record(serve().url, "--", "true").wait()
    assert (recorder.code, recorder.file.exists()) == (4, False)
    assert "Nothing was recorded" in recorder.said and "DIFFCUT_URL" in recorder.said


def test_an_upstream_that_is_down(record):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        recorder = record(f"http://127.0.0.1:{closed.getsockname()[1]}").listen()
        response = recorder.ask(body=b"x" * 2 * limits.MIB)
    assert response.status == 502 and b"Connection refused" in response.read()
    assert (recorder.stop().code, recorder.file.exists()) == (4, False)
    assert "no request got a response" in recorder.said


def test_plain_responses_are_saved_with_a_word_that_they_hold_no_stream(serve, record):
    recorder = record(serve(lambda to: to.plain(b'{"error": 1}', 401)).url).listen()
    recorder.ask().read()
    assert (recorder.stop().code, recorder.responses[0]["status"]) == (0, 401)
    assert "GET /: 401" in recorder.said and "streaming turned on" in recorder.said


def test_a_long_body_passes_whole_and_is_marked_as_cut(serve, record):
    body = b"x" * (limits.STREAM_BYTES + 1)
    recorder = record(serve(lambda to: to.plain(body)).url).listen()
    assert len(recorder.ask().read()) == len(body)
    assert "only the first 16 MiB" in recorder.stop().responses[0]["_incomplete"]


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_recording(serve, record, tmp_path):
    recorder = record(serve(whole).url, env={"TMPDIR": str(tmp_path)}).listen()
    recorder.ask().read()
    recorder.file.write_text("mine")
    elsewhere = Path(recorder.stop().said.split()[-1])
    assert (recorder.code, recorder.file.read_text()) == (2, "mine")
    assert json.loads(elsewhere.read_bytes())["log"]["entries"][0]["response"]["status"] == 200


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--output old.har", "already exists"),
        ("--output missing/out.har", "Cannot write"),
        ("--output out.sse", "Pass --output out.har"),
        ("--upstream me:SECRET@127.0.0.1/v1", "not a valid http"),
        ("--upstream http://me:SECRET/@127.0.0.1", "not a valid http"),
        ("--upstream http://127.0.0.1:99999?key=SECRET", "not a valid http"),
        ("--upstream http://[", "not a valid http"),
        ("--upstream ws://127.0.0.1", "cannot record a WebSocket"),
        ("--port 65536", "is no port"),
        ("--port {busy}", "Address already in use"),
    ],
)
def test_a_mistake_is_refused_before_the_command_runs(
    serve, tmp_path, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(tmp_path)
    Path("old.har").write_text("old")
    server = serve()
    words = words.format(busy=server.host.partition(":")[2]).split()
    usual = ["record", "--upstream", server.url, "--output", "out.har"]
    assert main([*usual, *words, "--", "touch", "ran"]) == 2
    said = capsys.readouterr().err
    assert message in said and "SECRET" not in said
    assert (os.listdir(), Path("old.har").read_text()) == (["old.har"], "old")  # noqa: PTH208


def test_a_command_that_cannot_be_run(serve, record):
    recorder = record(serve().url, "--", "KEY=SECRET app").wait()
    assert recorder.code == 2 and "sh -c" in recorder.said and "SECRET" not in recorder.said


def test_a_conversation_warns_of_a_plain_response_that_broke(serve, record):
    over = threading.Event()

    def answer(to):
        if to.path == "/models":
            to.head(200, {"Content-Length": 9})
            to.drop()
        elif to.path == "/listen":
            to.begin()
            over.wait()
        else:
            whole(to)

    recorder = record(serve(answer).url).listen()
    listening = recorder.ask("/listen")
    assert recorder.ask("/models", b"{}").read1() == b""
    recorder.ask("/chat").read()
    *_, turn = load_conversation(recorder.stop().file, StreamSettings())
    over.set()
    [caution] = turn.stream.cautions
    assert listening.status == 200 and caution.startswith("Response 2 of its conversation")
    assert "--conversation out.har" in recorder.said


@pytest.mark.parametrize("ecosystem", ["pypi"])
@pytest.mark.parametrize("flag", ["--stream", "--conversation"])
@pytest.mark.parametrize("breaks", [False, True])
def test_a_sweep_replays_the_file_and_warns_if_it_is_incomplete(serve, record, kit, flag, breaks):
    def answer(to):
        to.begin()
        to.chunks(STREAM.encode(), *[b""] * (not breaks))
        to.drop()

    recorder = record(serve(answer).url).listen()
    assert recorder.ask("/chat", b"{}").read(len(STREAM.encode())) == STREAM.encode()
    done = kit.run("sweep", kit.probe(), flag, recorder.stop().file, "--format", "markdown")
    unfolded = done.stdout.partition("<details")[0]
    assert "No defect" in unfolded, done.stderr
    assert ("recording is incomplete" in unfolded) == breaks
