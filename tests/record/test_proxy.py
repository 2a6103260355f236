"""What passes between a client and the upstream, and where it never goes."""

import base64
import gzip
import http.client
import socket
import ssl
import subprocess
import threading
import zlib

import psutil
import pytest

from diffcut._probe.conversation import load_conversation
from diffcut._streams.recordings.formats import load_recording
from diffcut._streams.settings import StreamSettings

ONE, TWO = b"data: 1\n\n", "data: 東京\r\n\r\n".encode()


def streams(recorder):
    return load_recording(recorder.file, StreamSettings())


def test_each_piece_arrives_before_the_server_sends_the_next(serve, record):
    arrived = threading.Semaphore(0)
    pieces = [ONE, TWO[:7], TWO[7:]]

    def answer(to):
        to.begin()
        for piece in [*pieces, b""]:
            arrived.acquire()
            to.chunks(piece)

    recorder = record(serve(answer).url).listen()
    response = recorder.ask()
    for piece in pieces:
        arrived.release()
        assert response.read1() == piece
    arrived.release()
    assert response.read() == b""
    [stream] = streams(recorder.stop())
    assert (stream.body, stream.cautions, recorder.code) == (ONE + TWO, (), 0)
    assert "Warning" not in recorder.said


def test_requests_pass_unchanged_over_one_connection(serve, record):
    binary = bytes(range(256)) * 1000
    server = serve(lambda to: to.plain(to.body, 201, {"X-Own": "kept", "Set-Cookie": "a=b"}))
    recorder = record(server.url).listen()
    connection = recorder.connect()
    for method, body, echo in [
        ("POST", binary, binary),
        ("POST", iter([b"in ", b"chunks"]), b"in chunks"),
        ("HEAD", None, b""),
        ("GET", None, b""),
    ]:
        headers = {"X-Key": "k", "Connection": "X-Hop", "X-Hop": "1"}
        connection.request(method, "/a%2Fb/../c?x=%20&x", body, headers)
        response = connection.getresponse()
        assert (response.status, response.read(), response.will_close) == (201, echo, False)
        assert (response.headers["X-Own"], response.headers["Set-Cookie"]) == ("kept", "a=b")
    assert {(seen.target, seen.peer) for seen in server.seen} == {
        ("/a%2Fb/../c?x=%20&x", server.seen[0].peer)
    }
    expected = {"Host": server.host, "Accept-Encoding": "identity", "X-Key": "k"}
    assert dict(server.seen[-1].headers) == expected
    first, second, *_ = recorder.stop().entries
    assert base64.b64decode(first["response"]["content"]["text"]) == binary
    assert base64.b64decode(first["request"]["postData"]["text"]) == binary
    assert second["request"]["postData"]["text"] == "in chunks"


def test_a_client_that_expects_100_continue_gets_it(serve, record):
    recorder = record(serve(lambda to: to.plain(to.body)).url).listen()
    with socket.create_connection(("127.0.0.1", recorder.port), 30) as client:
        head = b"POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\nExpect: 100-continue\r\n"
        client.sendall(head + b"Content-Length: 2\r\n\r\n")
        assert client.recv(99).startswith(b"HTTP/1.1 100")
        client.sendall(b"hi")
        assert client.makefile("rb").read().endswith(b"\r\n\r\nhi")


def test_an_open_get_does_not_hold_up_posts(serve, record):
    def answer(to):
        if to.command == "POST":
            to.stream(b"data: %s\n\n" % to.body, headers={"Mcp-Session-Id": "session-1234"})
        else:
            chunked(to)
            to.wait_for_hang_up()

    recorder = record(serve(answer).url + "/mcp").listen()
    listening = recorder.ask("/mcp")
    assert listening.read1() == ONE
    waiting = [recorder.ask("/mcp", b"%d" % number) for number in range(120)]
    assert [each.read() for each in waiting] == [b"data: %d\n\n" % n for n in range(120)]
    get, post, *_ = load_conversation(recorder.stop().file, StreamSettings())
    assert (get.method, get.path, get.stream.body) == ("GET", "/mcp", ONE)
    assert "incomplete, because the recording was stopped" in get.stream.cautions[0]
    assert (post.stream.body, post.stream.cautions) == (b"data: 0\n\n", ())
    assert post.reply.headers == {"mcp-session-id": "session-1234"}


def test_a_compressed_body_passes_as_it_is_and_is_saved_plain(serve, record):
    packed = gzip.compress(ONE + TWO)
    server = serve(lambda to: to.stream(packed, headers={"Content-Encoding": "gzip"}))
    recorder = record(server.url).listen()
    assert recorder.ask().read() == packed
    assert recorder.stop().responses[0]["content"]["text"].encode() == ONE + TWO
    assert "compressed with gzip" in streams(recorder)[0].remarks[0]


def chunked(to):
    to.begin()
    to.chunks(ONE)


def sized(to):
    to.head(200, {"Content-Type": "text/event-stream", "Content-Length": 99})
    to.wfile.write(ONE)


def zipped(to):
    packer = zlib.compressobj(wbits=31)
    to.begin({"Content-Encoding": "gzip"})
    to.chunks(packer.compress(ONE) + packer.flush(zlib.Z_SYNC_FLUSH))


@pytest.mark.parametrize("start", [chunked, sized, zipped])
def test_a_break_is_passed_on_and_marked(serve, record, start):
    recorder = record(serve(lambda to: (start(to), to.drop())).url).listen()
    with pytest.raises(http.client.IncompleteRead) as broken:
        recorder.ask().read()
    assert broken.value.partial
    [response] = recorder.stop().responses
    assert response["content"]["text"].encode() == ONE
    assert response["_incomplete"] == "the connection to the server broke"
    assert "Warning: Response 1: incomplete" in recorder.said


def test_a_break_reaches_a_client_of_http_1_0_as_a_reset(serve, record):
    server = serve(lambda to: to.stream(ONE) if to.path == "/whole" else (chunked(to), to.drop()))
    recorder = record(server.url).listen()
    assert recorder.send(b"GET /whole HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n" + ONE)
    with pytest.raises(ConnectionResetError):
        recorder.send(b"GET /broken HTTP/1.0\r\n\r\n")


def test_a_stream_that_ends_only_with_its_connection_gets_a_warning(serve, record):
    def answer(to):
        to.head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        to.wfile.write(ONE)

    recorder = record(serve(answer).url).listen()
    assert recorder.ask().read() == ONE
    assert "a break would look the same" in recorder.stop().said


@pytest.mark.parametrize("ends", [True, False])
def test_a_client_that_hangs_up_at_the_last_event(serve, record, ends):
    left, over = threading.Event(), threading.Event()

    def answer(to):
        chunked(to)
        left.wait()
        to.chunks(b"") if ends else to.wait_for_hang_up()
        over.set()

    recorder = record(serve(answer).url).listen()
    with recorder.ask() as response:
        assert response.read1() == ONE
    left.set()
    assert over.wait(30)
    fault = recorder.stop().responses[0].get("_incomplete")
    assert fault == (None if ends else "the client hung up")


def test_the_address_stands_in_for_the_whole_upstream_url(serve, record):
    server = serve()
    recorder = record(f"http://me:p%40ss@{server.host}/api/v1/?version=2&alt=json").listen()
    assert recorder.url == f"http://127.0.0.1:{recorder.port}/api/v1"
    recorder.ask("/api/v1/chat?alt=sse").read()
    recorder.ask("/api/v1", headers={"Authorization": "Bearer own"}).read()
    assert [(seen.target, seen.headers["Authorization"]) for seen in server.seen] == [
        ("/api/v1/chat?alt=sse&version=2", "Basic " + base64.b64encode(b"me:p@ss").decode()),
        ("/api/v1?version=2&alt=json", "Bearer own"),
    ]


def test_it_listens_on_loopback_and_talks_to_the_upstream_alone(serve, record):
    other = serve()
    server = serve(lambda to: to.plain(b"", 307, {"Location": f"{other.url}/next"}))
    proxies = dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), other.url)
    recorder = record(server.url, env={**proxies, "no_proxy": "", "NO_PROXY": ""}).listen()
    sockets = psutil.Process(recorder.process.pid).net_connections()
    assert [each.laddr for each in sockets] == [("127.0.0.1", recorder.port)]
    for start in (f"GET {other.url}/", f"CONNECT {other.host}", f"GET @{other.host}/"):
        answer = recorder.send(f"{start} HTTP/1.1\r\nHost: {other.host}\r\n\r\n".encode())
        assert answer.startswith(b"HTTP/1.1 400") and b"is a base URL" in answer
    targets = [f"//{other.host}/", f"/\\{other.host}/", f"/@{other.host}/", "/"]
    for target in targets:
        response = recorder.ask(target, headers={"Host": other.host})
        assert (response.status, response.headers["Location"]) == (307, f"{other.url}/next")
    assert [(seen.target, seen.headers["Host"]) for seen in server.seen] == [
        (target, server.host) for target in targets
    ]
    assert other.seen == []
    assert "a redirect to another server" in recorder.stop().said


def test_a_redirect_within_the_upstream_leads_back_to_the_recorder(serve, record):
    server = serve(lambda to: to.plain(b"", 307, {"Location": f"{server.url}/mcp/?a=1"}))
    recorder = record(server.url + "/mcp").listen()
    assert recorder.ask("/mcp").headers["Location"] == f"{recorder.url}/?a=1"
    assert "Warning" not in recorder.stop().said


def test_a_websocket_is_refused_and_another_upgrade_is_ignored(serve, record):
    server = serve()
    recorder = record(server.url).listen()
    refused = recorder.ask(headers={"Connection": "Upgrade", "Upgrade": "WebSocket"})
    assert refused.status == 400 and b"asks for a WebSocket" in refused.read()
    assert recorder.ask(headers={"Connection": "Upgrade", "Upgrade": "h2c"}).read() == b"{}"
    assert [seen.headers["Upgrade"] for seen in server.seen] == [None]
    assert "asks for a WebSocket" in recorder.stop().said


def test_what_is_not_http_is_reported_without_being_quoted(serve, record):
    recorder = record(serve(lambda to: to.wfile.write(b"HTTP/1.1 200 OK\r\nk3y\r\n\r\n")).url)
    assert recorder.listen().send(b"GET / HTTP/1.1\r\nk3y\r\n\r\n") == b""
    assert recorder.ask().status == 502
    assert "not plain HTTP/1.1" in recorder.stop().said
    assert "did not answer in HTTP/1.1" in recorder.said and "k3y" not in recorder.said


@pytest.mark.needs("openssl")
@pytest.mark.parametrize(
    ("host", "is_trusted", "problem"),
    [("127.0.0.1", True, None), ("127.0.0.1", False, "self"), ("localhost", True, "mismatch")],
)
def test_a_certificate_is_checked(serve, record, tmp_path, host, is_trusted, problem):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=api "
        "-addext subjectAltName=IP:127.0.0.1 -config plain.cnf"
    )
    (tmp_path / "plain.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    server = serve(lambda to: to.stream(ONE), tls)
    env = {"SSL_CERT_FILE": "cert.pem"} if is_trusted else {}
    recorder = record(server.url.replace("127.0.0.1", host), env=env).listen()
    response = recorder.ask()
    if problem:
        assert (response.status, server.seen) == (502, [])
        assert "certificate is not trusted" in recorder.stop().said and problem in recorder.said
    else:
        assert response.read() == ONE


@pytest.mark.parametrize("status", [200, 403])
def test_a_request_with_an_aws_signature_keeps_the_host_that_it_signed(serve, record, status):
    server = serve(lambda to: to.plain(to.headers["Host"].encode(), status))
    recorder = record(server.url).listen()
    signed = {"Authorization": "AWS4-HMAC-SHA256 SignedHeaders=host, Signature=00"}
    assert recorder.ask(headers=signed).read().decode() == f"127.0.0.1:{recorder.port}"
    assert recorder.ask().read().decode() == server.url.partition("://")[2]
    assert recorder.stop().said.count("has an AWS signature") == (status == 403)
