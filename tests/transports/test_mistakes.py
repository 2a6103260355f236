"""A probe that does not fit its transport is told so."""

import json

import pytest

from diffcut import MeasureError, UsageError
from diffcut._probe.loading import load_probe
from support.duplex import probe
from support.kit import only

LISTEN = {
    "pypi": 'list(toy.listen(ADDRESS, 1, "sound"))',
    "npm": 'for await (const item of toy.listen(ADDRESS, 1, "sound"));',
}


def refusal(kit, path):
    with pytest.raises(MeasureError) as raised:
        kit.sweep(path)
    return f"{raised.value.message}\n{raised.value.hint}"


def test_an_upgrade_on_http(kit):
    body = LISTEN[kit.ecosystem].replace("ADDRESS", 'cut.url.replace("http", "ws")')
    assert 'the probe needs transport = "websocket"' in refusal(kit, kit.probe(body=body))


@only("pypi")
def test_a_client_that_refuses_the_address_of_http(kit):
    body = 'raise ValueError(f"{cut.url} is not valid: its scheme is not ws or wss")'
    assert 'set transport = "websocket"' in refusal(kit, kit.probe(body=body))


def test_an_address_that_the_transport_does_not_have(kit):
    path = kit.probe(body=LISTEN[kit.ecosystem].replace("ADDRESS", "cut.command"))
    assert 'cut.command, which needs transport = "stdio"' in refusal(kit, path)
    assert "it has to start cut.command" in refusal(kit, kit.probe(keys='transport = "stdio"'))


@only("pypi")
def test_a_plain_request_on_websocket_needs_a_rule(kit):
    said = refusal(kit, kit.probe(keys='transport = "websocket"'))
    assert "the client sent the plain HTTP request" in said


@only("pypi")
@pytest.mark.parametrize("transport", ["websocket", "stdio"])
def test_a_message_that_no_rule_describes_is_shown(kit, transport):
    keys = 'replies = [{ when.json.method = "go", stream = true }]'
    said = refusal(kit, probe(kit, transport, keys=keys, timeout=0.3))
    assert 'no rule under `replies` describes its message {"method":"hello","id":7}' in said


@only("pypi")
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('transport = "ws"', "'transport' has a wrong value"),
        ('transport = "stdio"\nlater = "resume"', "later = 'resume' has no meaning"),
        ('transport = "stdio"\nwire = false', "wire = false has no meaning"),
        ('transport = "websocket"\nevents = [{ "$binary" = "?" }]', "not valid base64"),
        ('transport = "stdio"\nevents = [" "]', "on stdio each is a line"),
        ('transport = "websocket"\nstreams = ["plain.har"]', "holds no WebSocket messages"),
    ],
)
def test_a_header_that_cannot_work(kit, keys, message):
    (kit.folder / "plain.har").write_text(json.dumps({"log": {"entries": [{}]}}))
    with pytest.raises(UsageError, match=message):
        load_probe(kit.probe(keys=keys))


@only("pypi")
def test_a_conversation_needs_http(kit):
    with pytest.raises(UsageError, match="A conversation has no meaning"):
        load_probe(kit.probe(keys='transport = "stdio"'), conversation="talk.har")
