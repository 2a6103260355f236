import pytest

from support.downloads import downloader, over_http2
from support.kit import only


@pytest.mark.parametrize(
    ("fault", "cut", "keys"),
    [
        ("short", "table/as-recorded/bytes/drop/50", ""),
        ("appends", "table/ranges-ignored/bytes/drop/50", ""),
        ("no-if-range", "table/new-etag/bytes/drop/50", ""),
        ("no-if-range", "body+large/new-etag/bytes/drop/70000", 'streams = ["stock:body+large"]'),
    ],
)
def test_a_script_shows_a_fault_in_a_download(kit, scripts, fault, cut, keys):
    path = downloader(kit, fault, keys=keys, show="cut.content(got),0", timeout=10)
    scripts.show_a_fix(kit.compare(path, only=cut))
    assert scripts.path.stat().st_size < 40_000


@only("pypi")
@pytest.mark.parametrize(
    ("fault", "cut"),
    [("one-member", "table/gzip-members/events/clean/1"), ("lenient", "table/gzip/bytes/clean/50")],
)
def test_a_script_sends_a_body_compressed(kit, scripts, fault, cut):
    scripts.show_a_fix(kit.compare(downloader(kit, fault, show="cut.deliver(data),"), only=cut))


@only("pypi")
@pytest.mark.parametrize(
    ("show", "fault", "spelling"),
    [
        ("cut.result(got),", "short", "as-recorded"),
        ("cut.result(got),", "lenient", "gzip"),
        ("[*map(cut.deliver, data.splitlines())],", "short", "as-recorded"),
    ],
)
def test_a_script_looks_at_what_the_probe_shows_of_the_file(kit, scripts, show, fault, spelling):
    result = kit.compare(downloader(kit, fault, show=show), only=f"table/{spelling}/bytes/clean/50")
    name = "result" if "result" in show else "items"
    assert f"{name} is " in scripts.show_a_fix(result).partition("Got")[0]


def test_a_script_splits_the_chunk_framing(kit, scripts):
    python = """
        link = socket.create_connection(("127.0.0.1", int(cut.url.split(":")[2])), cut.timeout)
        link.sendall(b"GET / HTTP/1.1\\r\\nhost: x\\r\\n\\r\\n")
        got = b""
        while not got.endswith(b"0\\r\\n\\r\\n"):
            got += (last := link.recv(9999))
        if FAULT == "one-read" and len(last) < 5:
            raise EOFError
        cut.content(got.count(b"data:"))
    """
    javascript = """
        const link = connect(new URL(cut.url).port, "127.0.0.1");
        link.write("GET / HTTP/1.1\\r\\nhost: x\\r\\n\\r\\n");
        let got = "";
        for await (const last of link) {
          if (!(got += last).endsWith("0\\r\\n\\r\\n")) continue;
          if (FAULT === "one-read" && last.length < 5) throw new Error("no last chunk");
          return cut.content(got.split("data:").length);
        }
    """
    top = kit.either("import socket", 'import { connect } from "node:net";')
    body = kit.either(python, javascript)
    path = kit.probe(
        {"1.0.0": "one-read"}, top=top, body=body, keys='events = ["a", "b"]', timeout=2
    )
    scripts.show_a_fix(kit.compare(path, only="probe/chunk-splits/events/clean/2"))


@only("npm")
@pytest.mark.parametrize(
    ("transport", "fault", "cut"),
    [
        ("grpc", "half", "probe/as-recorded/bytes/clean/9"),
        ("grpc", "swallow", "probe/as-recorded/events/error/1"),
        ("grpc", "swallow", "probe/as-recorded/events/goaway/1"),
        ("grpc", "no-status", "probe/as-recorded/events/no-trailers/1"),
        ("grpc", "leak", "probe/as-recorded/events/abort/1"),
        ("grpc", "no-lone-status", "probe/answer:16-post-a-b-c/events/clean/3"),
        ("http2", "ignores-reset", "probe/as-recorded/events/rst-stream/1"),
    ],
)
def test_a_script_serves_http2(kit, scripts, transport, fault, cut):
    scripts.show_a_fix(kit.compare(over_http2(kit, transport, fault), only=cut))
