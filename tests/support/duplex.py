"""Probes for the toy's client of WebSocket and stdio."""

import json

from support.kit import TEXTS

EVENTS = [*({"text": text} for text in TEXTS), {"end": True}]
REPLIES = """
replies = [
  { when.json.method = "hello", json.id = "{{request.json.id}}" },
  { when.json.method = "go", stream = true },
]
"""
_PYTHON = """
text, items = "", toy.listen(cut.ADDRESS, cut.timeout, FAULT, ASKS)
try:
    for item in items:
        cut.deliver(item)
        cut.content(text := text + item)
finally:
    items.close()
return "finished"
"""
_JAVASCRIPT = """
let text = "";
for await (const item of toy.listen(cut.ADDRESS, cut.timeout, FAULT, ASKS)) {
  cut.deliver(item);
  cut.content((text += item));
}
return "finished";
"""


def probe(kit, transport, before="sound", after="sound", *, keys="", events=EVENTS, timeout=5):
    """With REPLIES among the keys, the client makes a call and then asks for the stream."""
    lines = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)
    (kit.folder / "hello.jsonl").write_text(lines, encoding="utf-8")
    body = kit.either(_PYTHON, _JAVASCRIPT).replace("ASKS", str(int('"go"' in keys)))
    body = body.replace("ADDRESS", "command" if transport == "stdio" else "url")
    keys = f'transport = "{transport}"\nstreams = ["hello.jsonl"]\n{keys}'
    return kit.probe({"1.0.0": before, "2.0.0": after}, body=body, keys=keys, timeout=timeout)
