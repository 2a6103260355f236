"""Probes with a client of their own, which the switch `NEW` makes differ between the releases."""

import json

EVENTS = """\
events = [
  { text = "Grüße ", role = "robot" },
  { text = "aus Köln", tool = { name = "pay", amount = 1000 } },
  { end = "stop", usage = { input = 412, output = 37 } },
]
error_event = { error = "The server is overloaded" }
"""
_PYTHON_TOP = """\
import http.client, json, os, sys, time, urllib.parse, uuid, warnings
NEW = toy.VERSION == "2.0.0"

def events(cut, path="/chat", headers={}, body={"model": "m"}):
    link = http.client.HTTPConnection(urllib.parse.urlsplit(cut.url).netloc, timeout=cut.timeout)
    link.request("POST", path, json.dumps(body), headers)
    response, rest = link.getresponse(), b""
    while data := response.read1():
        *lines, rest = (rest + data).split(b"\\n")
        yield from (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))
"""
_JAVASCRIPT_TOP = """\
import { setTimeout as sleep } from "node:timers/promises";
const NEW = toy.VERSION === "2.0.0";

async function* events(cut, path = "/chat", headers = {}, body = { model: "m" }) {
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(cut.url + path, request);
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
"""
LATE = (
    "def late(cut):\n    held = []\n    try:\n        for event in events(cut):\n"
    "            yield from held\n            held = [event]\n"
    "    finally:\n        yield from held\n",
    "async function* late(cut) { let held = []; try { for await (const event of events(cut)) "
    "{ yield* held; held = [event]; } } finally { yield* held; } }",
)


def probe_with(kit, each=("", ""), source=("events(cut)", "events(cut)"), top=("", "")):
    """`each` runs for every `event` before it is delivered."""
    python = (
        f"final = {{}}\nfor event in {source[0]}:\n    {each[0] or 'pass'}\n"
        "    if 'error' in event: raise OSError(event['error'])\n"
        "    cut.deliver(event)\n"
        "    final = {**final, **event, 'text': final.get('text', '') + event.get('text', '')}\n"
        "cut.result(final)\nreturn final.get('end')"
    )
    javascript = (
        f"let final = {{}};\nfor await (let event of {source[1]}) {{\n  {each[1]};\n"
        "  if (event.error) throw new Error(event.error);\n  cut.deliver(event);\n"
        "  final = { ...final, ...event, text: (final.text ?? '') + (event.text ?? '') };\n"
        "}\ncut.result(final);\nreturn final.end;"
    )
    top = kit.either(_PYTHON_TOP + top[0], _JAVASCRIPT_TOP + top[1])
    return kit.probe(keys=EVENTS, top=top, body=kit.either(python, javascript))


CHOICE_0 = ("if NEW: event['choices'][0]", "if (NEW) event.choices[0].index")
_PYTHON_CHAT = """
import http.client, json, urllib.parse, uuid
NEW = toy.VERSION == "2.0.0"

def chat(url, timeout, on_event):
    for attempt in range(1 + bool(RETRIES)):
        link = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=timeout)
        link.request("POST", "/chat", "{}")
        if (response := link.getresponse()).status == 200:
            break
    if (CHECKS) and "event-stream" not in response.headers["content-type"]:
        raise OSError(response.read().decode())
    answer, state = {"text": ""}, {}
    for line in response:
        if line.startswith(b"data: {"):
            event = json.loads(line[5:])
            EACH
            on_event(event)
            for choice in event.get("choices") or ():
                text = (choice.get("delta") or {}).get("content") or ""
                ON_TEXT
                answer["text"] += text
                answer["finish"] = choice.get("finish_reason") or answer.get("finish")
    return answer
"""
_JAVASCRIPT_CHAT = """
const NEW = VERSION === "2.0.0";
export async function chat(url, onEvent) {
  const response = await fetch(`${url}/chat`, { method: "POST", body: "{}" });
  const body = await response.text();
  if (CHECKS && !/event-stream/.test(response.headers.get("content-type"))) throw new Error(body);
  const answer = { text: "" };
  for (const line of body.split("\\n").filter((each) => each.startsWith("data: {"))) {
    const event = JSON.parse(line.slice(5));
    EACH;
    onEvent(event);
    for (const choice of event.choices || []) {
      let text = choice.delta?.content ?? "";
      ON_TEXT;
      answer.text += text;
      answer.finish = choice.finish_reason ?? answer.finish;
    }
  }
  return answer;
}
"""


def chat_probe(
    kit,
    each=("", ""),
    *,
    on_text=("", ""),
    checks_status=("True", "true"),
    retries="False",
    timeout=2,
):
    """A client of OpenAI's format. It is compiled apart, so that its slips are not the probe's."""
    client = kit.either(_PYTHON_CHAT, _JAVASCRIPT_CHAT).replace("RETRIES", retries)
    for name, pair in (("EACH", each), ("ON_TEXT", on_text), ("CHECKS", checks_status)):
        client = client.replace(name, kit.either(*pair))
    top = kit.either(
        f"exec({client!r}, sdk := {{'toy': toy}})",
        f'const source = `const VERSION = "${{toy.VERSION}}";` + {json.dumps(client)};\n'
        "const sdk = await import(`data:text/javascript,${encodeURIComponent(source)}`);",
    )
    body = kit.either(
        "cut.result(answer := sdk['chat'](cut.url, cut.timeout, cut.deliver))\n"
        "cut.content(answer['text'])\nreturn answer.get('finish')",
        "const answer = await sdk.chat(cut.url, cut.deliver);\n"
        "cut.result(answer);\ncut.content(answer.text);\nreturn answer.finish;",
    )
    return kit.probe(keys='streams = ["stock:openai-chat"]', top=top, body=body, timeout=timeout)
