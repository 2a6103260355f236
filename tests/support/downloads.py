"""Probes with a client for downloads or for HTTP/2, in which `FAULT` plants a fault."""

import diffcut
from support.kit import TOY

TABLE = ("id,name\r\n" + "".join(f"{n},Grüße {n}\r\n" for n in range(12))).encode()

_PYTHON_DOWNLOAD = """\
import http.client, zlib

def download(cut, show):
    got, tag = bytearray(), None
    for _ in range(3):
        asked = {"accept-encoding": "gzip"}
        if got and tag:
            asked["range"] = f"bytes={len(got)}-"
            asked.update({} if FAULT == "no-if-range" else {"if-range": tag})
        link = http.client.HTTPConnection(cut.url[7:], timeout=cut.timeout)
        try:
            link.request("GET", "/file", headers=asked)
            response = link.getresponse()
            if response.status >= 400 and FAULT != "any-status":
                raise RuntimeError(f"the status is {response.status}")
            if response.status == 307 and FAULT != "no-redirect":
                continue
            if response.status == 200 and FAULT != "appends":
                got = bytearray()
            tag = response.getheader("accept-ranges") and response.getheader("etag")
            packer = response.getheader("content-encoding") and zlib.decompressobj(31)
            while data := response.read1(1 << 20):
                rest, data = (data, b"") if packer else (b"", data)
                while rest and not (packer.eof and FAULT == "one-member"):
                    packer = zlib.decompressobj(31) if packer.eof else packer
                    data, rest = data + packer.decompress(rest), packer.unused_data
                got += data.replace(b"\\r", b"") if FAULT == "garbles" else data
                show(data, got)
                if FAULT == "64k" and len(got) > 1 << 16:
                    raise MemoryError
            if FAULT == "size" and len(got) != int(response.getheader("content-length", len(got))):
                if response.status == 200:
                    raise EOFError("the size is wrong")
            is_half = packer and not packer.eof and FAULT != "lenient"
            if is_half or (response.length and FAULT != "short"):
                raise EOFError("the file is cut short")
            return got
        except (EOFError, OSError, http.client.HTTPException):
            if not tag:
                raise
        finally:
            link.close()
    raise EOFError("too many tries")
"""
_JAVASCRIPT_DOWNLOAD = (TOY / "download.mjs").read_text(encoding="utf-8")
_HTTP2 = (TOY / "http2.mjs").read_text(encoding="utf-8")
_HTTP2_BODY = """\
const shown = [];
for await (const message of call(cut, IS_GRPC)) {
  cut.deliver(message);
  cut.content([...shown, shown[shown.length] = message]);
}
"""
MESSAGES = 'events = [{ text = "Grüße " }, { text = "aus Köln" }, { end = true }]\n'


def table_probe(kit, faults=None, *, keys="", data=TABLE, **parts):
    (kit.folder / "table.csv").write_bytes(data)
    keys = keys if "streams" in keys else f'streams = ["table.csv"]\n{keys}'
    return kit.probe(faults, keys=keys, **parts)


def downloader(kit, before="sound", after="sound", *, show=None, timeout=2, **parts):
    """`show` is what the probe does with each piece `data`, and all that it has `got`."""
    show = show or "cut.deliver(data), cut.content(got)"
    body = kit.either(
        f"download(cut, lambda data, got: ({show}))",
        f"await download(cut, (data, got) => ({show}));",
    )
    top = kit.either(_PYTHON_DOWNLOAD, _JAVASCRIPT_DOWNLOAD)
    faults = {"1.0.0": before, "2.0.0": after}
    return table_probe(kit, faults, top=top, body=body, timeout=timeout, **parts)


def over_http2(kit, transport, before="sound", after="sound", *, keys=MESSAGES, named=None):
    """On Node, which has a client built in. `named` is the header's transport, if it is another."""
    body = _HTTP2_BODY.replace("IS_GRPC", "true" if transport == "grpc" else "false")
    if transport == "http2":
        keys += 'content_type = "application/x-ndjson"\n'
        body += 'if (!shown.at(-1)?.end && FAULT !== "ignores-reset") throw new Error("no end");'
    keys = f'transport = "{named or transport}"\n{keys}'
    return kit.probe({"1.0.0": before, "2.0.0": after}, keys=keys, top=_HTTP2, body=body, timeout=2)


def verify_with(kit, fault, path):
    """The result for a release that brings the fault. `kit` has a registry of its own."""
    kit.publish("1.0.0")
    kit.publish("2.0.0", fault)
    found = diffcut.verify("2.0.0", baseline="1.0.0", probes=[path], index_url=kit.registry.url)
    return found.results[0]
