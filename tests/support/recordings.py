"""Small recordings in each container, every one with a credential in it."""

import json

import yaml

from support.streams import aws_message

SECRET = "sk-dummy-0123"
SSE = 'data: {"t":"é😀"}\n\ndata: [DONE]\n\n'.encode()
AWS = aws_message(b'{"n":1}') + aws_message(b'{"n":2}')
_TYPE = "text/event-stream; charset=utf-8"


def curl(body, header="x-id: 1"):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {_TYPE}\r\nSet-Cookie: {SECRET}\r\n{header}\r\n\r\n"
    return head.encode() + body


def har(*contents):
    request = {"url": f"http://localhost/?key={SECRET}"}
    headers = [{"name": "set-cookie", "value": SECRET}]
    responses = [{"headers": headers, "content": {"mimeType": _TYPE, **one}} for one in contents]
    entries = [{"request": request, "response": response} for response in responses]
    return json.dumps({"log": {"entries": entries}}, indent=1) + "\n"


def cassette(*bodies, content_type=_TYPE, encoding="identity"):
    request = {"headers": {"authorization": [SECRET]}}
    headers = {"Content-Type": content_type, "Content-Encoding": encoding, "Set-Cookie": SECRET}
    responses = [
        {"body": {"string": body}, "headers": {name: [value] for name, value in headers.items()}}
        for body in bodies
    ]
    interactions = [{"request": request, "response": response} for response in responses]
    return yaml.dump({"interactions": interactions, "version": 1})


def conversation(*exchanges):
    """A HAR file. Each exchange is a method, a path, a status, a body and perhaps headers."""
    entries = []
    for method, path, status, text, *headers in exchanges:
        kind = _TYPE if text.startswith("data:") else "application/json"
        pairs = [{"name": name, "value": value} for name, value in dict(*headers).items()]
        content = {"mimeType": kind, "text": text}
        request = {"method": method, "url": f"https://host.invalid{path}?key={SECRET}"}
        response = {"status": status, "headers": pairs, "content": content}
        entries.append({"request": request, "response": response})
    return json.dumps({"log": {"entries": entries}})
