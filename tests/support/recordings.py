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
