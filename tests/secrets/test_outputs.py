"""No output of a run holds a credential, and replacing one changes no finding."""

import base64
import json
import os
import shlex
import signal
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest

import diffcut
from diffcut._results.resultfile import decode
from support.kit import only, run

SAMPLES = sorted((Path(__file__).parent.parent / "samples").glob("*/*.json"))


@pytest.fixture
def key(request):
    """Each test has its own, since a process remembers the credentials that it has met."""
    return (
        "k9Z" + base64.b32encode(sha256(request.node.name.encode()).digest()).decode()[:22] + "7w4"
    )


def outputs(file):
    """All that can be made of a result file. Bodies are saved in base64."""
    result = diffcut.load(file)
    texts = [diffcut.render(result, each) for each in ("terminal", "markdown", "html", "json")]
    texts += [repr(result), run("repro", file).stdout]
    assert "diffcut wrote this script" in " ".join(
        texts[-1].replace("#", "").replace("//", "").split()
    )
    return "\n".join([*texts, run("comment", file, "--pr", "o/r#1", "--dry-run").stdout])


def holds_a_part(text, key):
    return any(key[at : at + 8] in text for at in range(len(key) - 7))


def events(*texts):
    items = [*({"text": text} for text in texts), {"end": True}]
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def har(folder, *exchanges):
    entries = [
        {
            "request": {"method": "POST", "url": f"http://127.0.0.1{path}", "headers": headers},
            "response": {"status": 200, "content": {"mimeType": "text/event-stream", "text": body}},
        }
        for path, headers, body in exchanges
    ]
    (file := folder / "other.har").write_text(json.dumps({"log": {"entries": entries}}))
    return file


def script_exits(kit, file, version):
    folder = kit.folder / version
    module = folder / kit.either("toy/__init__.py", "node_modules/toy/index.js")
    module.parent.mkdir(parents=True)
    module.write_text(kit.files(version)[kit.module("toy")])
    module.with_name("package.json").write_text('{"type": "module", "main": "index.js"}')
    run("repro", file, "--output", script := folder / kit.either("repro.py", "repro.mjs"))
    return subprocess.run([kit.either(sys.executable, "node"), script], timeout=60).returncode


def asking_for(kit, path):
    """The toy SDK has no setting for its path."""
    top = f"""
        from http.client import HTTPConnection
        ask = HTTPConnection.request
        HTTPConnection.request = lambda self, method, _, *rest: ask(self, method, {path!r}, *rest)
        """
    return kit.probe(FAULTS, top=top)


FAULTS = {"1.0.0": "silent", "2.0.0": "sound"}
SIDES = ("--baseline", "1.0.0", "--candidate", "latest")


def test_a_key_in_the_probe_and_in_what_the_sdk_hands_on(kit, key):
    top = f'{kit.either("", "const ")}API_KEY = "{key}"'
    probe = kit.probe(FAULTS, top=top, then="cut.note('said', 'Hi ' + API_KEY)")
    file = kit.folder / "result.json"
    done = kit.run("compare", probe, *SIDES, "--output", file)
    assert "Fixes 1 problem" in done.stdout
    assert not holds_a_part(done.stdout + done.stderr + file.read_text() + outputs(file), key)
    assert (script_exits(kit, file, "1.0.0"), script_exits(kit, file, "2.0.0")) == (1, 0)


def test_a_key_from_the_header_of_another_tools_recording_in_pieces(kit, key):
    headers = [{"name": "Authorization", "value": f"Bearer {key}"}]
    recording = har(kit.folder, ("/", headers, events("Hi ", key[:3], key[3:15], key[15:])))
    result = kit.compare(kit.probe(FAULTS), streams=[recording])
    assert not holds_a_part(repr(result), key)
    assert result.controls[0].baseline.content.startswith("Hi REDACTED")
    assert "replaced with a mask" in diffcut.render(result, "markdown")
    assert [each.change for each in result.findings] == ["fixed"]


@only("pypi")
def test_a_probe_that_compares_the_stream_with_its_own_key_still_passes(kit, key):
    probe = kit.probe(top=f'API_KEY = "{key}"', then="if text != API_KEY: cut.violate('other')")
    (kit.folder / "hello.sse").write_text(events(key[:12], key[12:]))
    result = kit.sweep(probe)
    assert result.exit_code == 0 and not holds_a_part(repr(result), key)


@only("pypi")
def test_two_keys_that_the_builds_hand_on_stay_different(kit, key):
    then = f"cut.note('login', {{'api_key': '{key}'[::-1] + toy.VERSION[0]}})"
    result = kit.compare(kit.probe(then=then))
    [finding] = result.findings
    notes = [each.notes["login"]["api_key"] for _, each in result.rows[-1].outcomes()]
    assert finding.change == "changed" and len({*notes}) == 2
    assert not holds_a_part(repr(result), key[::-1])


@only("pypi")
def test_errors_and_logs_lose_a_key_that_stands_in_them_alone(kit, key):
    body = "print(API_KEY)\nraise ValueError(API_KEY)"
    probe, said = kit.probe(top=f'API_KEY = "{key}"', body=body), []
    with pytest.raises(diffcut.MeasureError) as raised:
        kit.sweep(probe, on_message=said.append)
    assert "REDACTED" in str(raised.value) and key not in repr([raised.value, said])


def sweep_with_a_token(kit, key, then, *words):
    folder = kit.support.write_project(kit.folder / "tree", "toy", "3.0.0", kit.files("3.0.0"))
    command = f"export API_TOKEN='{key}'; echo error: $API_TOKEN; {then}"
    probe = kit.probe({"3.0.0": "silent"})
    return kit.run("sweep", probe, "--build", folder, "--build-command", command, *words)


@only("pypi")
def test_a_token_in_the_build_command(kit, key):
    done = sweep_with_a_token(kit, key, "true", "--output", file := kit.folder / "result.json")
    assert done.returncode == 1 and "REDACTED" in diffcut.load(file).command
    assert not holds_a_part(done.stdout + done.stderr + file.read_text() + outputs(file), key)
    assert script_exits(kit, file, "3.0.0") == 1


@only("pypi")
def test_a_token_in_the_log_of_a_build_that_fails(kit, key):
    done = sweep_with_a_token(kit, key, "false")
    [log] = [line.split()[-1] for line in done.stderr.split("\n") if "log is" in line]
    assert done.returncode == 4 and "error: REDACTED" in done.stderr
    assert not holds_a_part(done.stdout + done.stderr + Path(log).read_text(), key)


@only("pypi")
@pytest.mark.parametrize("asked", ["/v1/dummy/chat", "/v1/@/chat;jsessionid=0", "/chat"])
def test_a_conversation_answers_whatever_stands_in_the_place_of_a_key(kit, key, asked):
    recording = har(kit.folder, (f"/v1/{key}/chat;jsessionid={key[::-1]}", [], events("a", "b")))
    probe = asking_for(kit, asked.replace("@", key))
    diffcut.save(kit.compare(probe, conversation=str(recording)), file := kit.folder / "r.json")
    assert not holds_a_part(file.read_text(), key) and key[::-1] not in file.read_text()
    assert script_exits(kit, file, "1.0.0") == 1


@only("pypi")
def test_the_rest_of_a_path_with_a_key_still_has_to_match(kit, key):
    recording = har(kit.folder, (f"/v1/{key}/chat", [], events("a", "b")))
    with pytest.raises(diffcut.MeasureError, match="no response for POST /v2/dummy/chat"):
        kit.sweep(asking_for(kit, "/v2/dummy/chat"), conversation=str(recording))


@only("pypi")
def test_a_finding_that_quotes_a_key_has_the_id_and_the_cuts_of_any_other(kit):
    def findings(name, value):
        top = f'{name} = "sk-proj-{value}"' if name == "API_KEY" else f'{name} = "sk proj {value}"'
        result = kit.sweep(kit.probe(top=top, then=f"cut.violate('sent ' + {name} + ' twice')"))
        return "Vb3Nc6" in repr(result), [(each.id, each.rows) for each in result.findings]

    value = "q7Zp" + "4Lm9Xw2Rt8-Vb3Nc6-d1JfGs5"
    (was_shown, plain), (is_shown, masked) = findings("WORD", value), findings("API_KEY", value)
    assert (was_shown, is_shown) == (True, False) and plain == masked != []


@only("pypi")
def test_an_interrupted_run_loses_its_key_and_can_be_resumed(kit, key):
    probe = kit.probe(FAULTS, top=f'API_KEY = "{key}"', then="cut.note('said', API_KEY)")

    def interrupt(done, total):
        if done and not stops:
            stops.append(done)
            signal.raise_signal(signal.SIGINT)

    stops = []
    with pytest.raises(diffcut.Interrupted) as stopped:
        kit.compare(probe, on_progress=interrupt)
    assert stopped.value.result.rows and key not in repr(stopped.value.result)
    diffcut.save(stopped.value.result, file := kit.folder / "part.json")
    assert kit.compare(probe, resume=file).findings == kit.compare(probe).findings


def test_a_message_of_any_command_loses_the_value_of_a_secret_variable(key):
    done = run("report", f"{key}.json", env=os.environ | {"DEPLOY_TOKEN": key})
    assert done.returncode == 2 and "Cannot read REDACTED" in done.stderr


@only("pypi")
def test_a_token_in_the_path_of_an_index(kit, key):
    with pytest.raises(diffcut.DiffcutError) as raised:
        diffcut.sweep(kit.probe(), index_url=f"{kit.registry.url.rstrip('/')}/{key}/simple")
    assert "/REDACTED" in str(raised.value) and key not in str(raised.value)


@only("pypi")
def test_shards_with_a_key_merge(kit, key):
    probe = kit.probe(FAULTS, top=f'API_KEY = "{key}"', then="cut.note('said', API_KEY)")
    files = [kit.folder / f"{number}.json" for number in (1, 2)]
    for number, file in enumerate(files, 1):
        kit.run("compare", probe, *SIDES, "--shard", f"{number}/2", "--output", file)
    assert diffcut.load(*files).findings == kit.compare(probe).findings


@only("pypi")
def test_a_file_of_an_earlier_release_loses_its_keys_when_it_is_read(kit, key):
    words = "The first half!", "The other half!!"
    pieces = f"sk-{key[:12]}", key[12:]
    probe = kit.probe(FAULTS, top="# NOTHING")
    (kit.folder / "hello.sse").write_text(events(*words))
    text = diffcut.render(kit.compare(probe), "json")
    for word, piece in zip(words, pieces, strict=True):
        text = text.replace(word, piece)
    old = json.loads(text.replace("# NOTHING", f"PASSWORD = '{key[::-1]}'"))
    old["streams"][0]["body"] = base64.b64encode(events(*pieces).encode()).decode()
    old["command"] += f""" --build-command 'API_TOKEN='"'"'{key.swapcase()}'"'"' make'"""
    old["command"] += " --with " + shlex.quote("PASSWORD='swordfish'")
    (file := kit.folder / "old.json").write_text(json.dumps(old))
    made = outputs(file)
    assert "swordfish" not in made
    assert not any(holds_a_part(made, each) for each in (key, key[::-1], key.swapcase()))
    assert diffcut.load(file).findings == decode(file.read_bytes(), "").findings
    assert (script_exits(kit, file, "1.0.0"), script_exits(kit, file, "2.0.0")) == (1, 0)


@pytest.mark.parametrize("file", [each for each in SAMPLES if "shard" not in each.name])
def test_a_result_with_no_credential_is_read_as_it_is(file):
    assert diffcut.load(file) == decode(file.read_bytes(), "")
