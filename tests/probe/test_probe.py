from dataclasses import replace

import pytest

from diffcut._probe.loading import builtin_probes, load_probe
from diffcut._probe.probe import Reply
from support.inputs import RESAVED, refusal, write_probe
from support.streams import payloads

EVENTS = "events = [1]\n"
REPLY = EVENTS + "[[tool.diffcut.replies]]\n"


def load(folder, keys="", **more):
    return load_probe(write_probe(folder, keys, **more))


@pytest.mark.parametrize(
    ("name", "requires", "ecosystem"),
    [("p.py", "requires-python", "pypi"), ("p.mjs", "requires-node", "npm")],
)
def test_every_key_reaches_the_probe_and_the_file_is_not_run(tmp_path, name, requires, ecosystem):
    keys = """terminal = ["end", { type = "error" }]
        endings = ["stall"]
        timeout = 5
        wire = false
        final_event = false
        later = "resume"
        [tool.other]
        when = 2020-01-01"""
    top = f'dependencies = ["x"]\n{requires} = ">=3"'
    path = write_probe(tmp_path, EVENTS + keys, top=top, name=name)
    path.write_text(path.read_text() + "this is not code (\n")
    probe = load_probe(path)
    assert (probe.name, probe.ecosystem, probe.package) == ("p", ecosystem, "sdk")
    assert (probe.dependencies, probe.requires) == (("x",), ">=3")
    assert (probe.terminal, probe.endings) == (("end", {"type": "error"}), ("stall",))
    assert (probe.timeout, probe.wire, probe.final_event) == (5.0, False, False)
    assert (probe.later, probe.text) == ("resume", path.read_text())


@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_probe_is_the_same_probe(tmp_path, form):
    path = write_probe(tmp_path, 'events = ["""é\u2028\n\n"""]')
    clean = load_probe(path)
    path.write_bytes(RESAVED[form](clean.text))
    assert load_probe(path) == clean


def test_blank_lines_and_trailing_spaces_do_not_end_a_header(tmp_path):
    path = write_probe(tmp_path, EVENTS)
    clean = load_probe(path)
    path.write_text(clean.text.replace("\n", " \n\n") + "# A comment.\n# ///\n")
    assert replace(load_probe(path), text=clean.text) == clean


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('stream = ["a"]', "Did you mean 'streams'?"),
        ("final-event = true", "Did you mean 'final_event'?"),
        ('streams = "a.sse"', "'streams' has a wrong value"),
        ('streams = ["gone.sse"]', "No stream file matches"),
        ('streams = ["."]', "is a folder"),
        ('endings = ["dorp"]', '"drop"'),
        ("endings = []", "'endings'"),
        ("timeout = true", "'timeout'"),
        ("timeout = nan", "'timeout'"),
        ("timeout = 0", "'timeout'"),
        ('wire = "no"', "'wire'"),
        ('later = "rest"', '"resume"'),
        ('content_type = "a\\r\\nb: c"', "'content_type'"),
        ("events = []", "'events'"),
        ("events = [{ at = 2020-01-01 }]", "'events' holds a date"),
        ("terminal = [inf]", "'terminal' holds"),
        ('events = ["data: a\\n\\n", ""]', "piece is empty"),
        ("dependencies = []", "above [tool.diffcut]"),
        ("wire = ", "line 5"),
        ("", "--stream FILE"),
        (REPLY + "status = 202", "reply 1: It has no 'when'"),
        (REPLY + "when = {}\nstatus = 99", "'status'"),
        (REPLY + 'when = {}\njson = 1\nbody = ""', "more than one"),
        (REPLY + 'when = {}\nheaders = { a = "b\\n" }', "'headers'"),
        (REPLY + 'when.header.a = "b"', "Did you mean 'headers.a'?"),
        (REPLY + "when.path = 1", "'path' has a wrong value"),
        (REPLY + 'when = { "json.a" = 1, json = { a = 2 } }', "twice"),
    ],
)
def test_a_bad_key_is_named(tmp_path, keys, expected):
    message = refusal(load, tmp_path, keys)
    assert "probe.py: " in message
    assert expected in message


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"print()", "no header"),
        (b"# /// script\nprint()\n# ///", "not closed"),
        (b"# /// script\n# ///\n\n# /// script\n# ///", "second header"),
        (b"# /// script\n# ///", "no [tool.diffcut]"),
        (b"# /// script\n# [tool.diffcut]\n# ///", "no package"),
        (b"# /// script\n# package = 'a'\n# ///", "under [tool.diffcut]"),
        (b"# /// script\n# requires-node = '1'\n# ///", "'requires-python'?"),
        (b"# \xe9", "not UTF-8"),
    ],
)
def test_a_bad_header_is_explained(tmp_path, data, expected):
    (tmp_path / "p.py").write_bytes(data)
    assert expected in refusal(load_probe, tmp_path / "p.py")


def test_payloads_are_framed_as_compact_ascii_json(tmp_path):
    keys = 'events = [{ type = "a", t = "é" }, "a\\nb", 1.5]\nevent_names = "type"\ndone = true'
    (stream,) = load(tmp_path, keys).streams
    assert stream.name == "probe"
    assert stream.body == (
        b'event: a\ndata: {"type":"a","t":"\\u00e9"}\n\n'
        b"data: a\ndata: b\n\ndata: 1.5\n\ndata: [DONE]\n\n"
    )


def test_done_is_not_added_twice(tmp_path):
    assert payloads(load(tmp_path, 'events = [1, "[DONE]"]\ndone = true').streams[0]) == [
        1,
        "[DONE]",
    ]


def test_a_name_field_that_no_item_has_is_remarked_on(tmp_path):
    (stream,) = load(tmp_path, 'events = [{ type = "a" }]\nevent_names = "kind"').streams
    assert "'kind'" in stream.remarks[0]


def test_an_event_name_cannot_forge_a_line(tmp_path):
    assert "line break" in refusal(load, tmp_path, 'events = [{ t = "a\\nb" }]\nevent_names = "t"')


def test_each_raw_piece_is_a_step(tmp_path):
    (stream,) = load(tmp_path, r'events = [": hi\n\n", "data: {", "}\n\n"]').streams
    assert (stream.body, stream.steps) == (b": hi\n\ndata: {}\n\n", (6, 13, 16))
    assert payloads(stream) == [{}]


def test_the_content_type_chooses_the_framing_of_items(tmp_path):
    keys = 'events = [{ a = 1 }, {}]\ncontent_type = "application/%s"'
    (stream,) = load(tmp_path, keys % "x-ndjson").streams
    assert (stream.framing, stream.body) == ("ndjson", b'{"a":1}\n{}\n')
    assert "cannot be sent" in refusal(load, tmp_path, keys % "vnd.amazon.eventstream")


@pytest.mark.parametrize(
    "when",
    [
        'when = { method = "post", headers.X-Id = "*", json.a.B = 1 }',
        'when = { method = "POST", "headers.x-id" = "*", "json.a.B" = 1 }',
        'when = { method = "POST", headers = { x-id = "*" }, json = { a = { B = 1 } } }',
    ],
)
def test_when_is_flattened(tmp_path, when):
    (reply,) = load(tmp_path, f'{REPLY}{when}\njson = {{ id = "{{{{request.json.id}}}}" }}').replies
    assert reply == Reply(
        {"method": "POST", "headers.x-id": "*", "json.a.B": 1},
        headers={"content-type": "application/json"},
        body=b'{"id":"{{request.json.id}}"}',
    )


def test_replies_keep_their_order(tmp_path):
    keys = 'replies = [{ when = {}, stream = true }, { when = {}, status = 405, body = "é" }]'
    replies = load(tmp_path, EVENTS + keys).replies
    assert replies == (Reply({}, stream=True), Reply({}, 405, body="é".encode()))


def test_streams_are_found_from_the_probes_folder_and_named_once(tmp_path):
    for name in ["b/x.sse", "a/x.sse", "a/[y].sse", "a/deep/z.sse"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"data: {name}\n\n")
    streams = load(tmp_path, 'streams = ["a/[y].sse", "*/x.sse", "**/*.sse"]').streams
    assert [(stream.name, *payloads(stream)) for stream in streams] == [
        ("[y]", "a/[y].sse"),
        ("x", "a/x.sse"),
        ("x-2", "b/x.sse"),
        ("z", "a/deep/z.sse"),
    ]


def test_given_streams_replace_the_probes_own_and_exclusions_still_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"good.json": "[2]", "a-fatal.json": "{", "old.json": "{"}.items():
        (tmp_path / name).write_text(text)
    path = write_probe(tmp_path, EVENTS + 'streams = ["gone"]\nexclude = ["*-fatal", "old.json"]')
    probe = load_probe(path, ["*.json"])
    assert [stream.name for stream in probe.streams] == ["good"]
    assert [(one.stream, one.reason) for one in probe.excluded] == [
        ("a-fatal", "the probe excludes *-fatal"),
        ("old", "the probe excludes old.json"),
    ]


def test_built_in_probes_go_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("diffcut._system.files.PROBES", tmp_path)
    (tmp_path / "__init__.py").touch()
    write_probe(tmp_path, 'streams = ["gone"]\ndescription = "Second."', name="second.py")
    write_probe(tmp_path, EVENTS, name="first.mjs")
    assert [(one.name, one.ecosystem, one.description) for one in builtin_probes()] == [
        ("first", "npm", ""),
        ("second", "pypi", "Second."),
    ]
    assert load_probe("first").path == tmp_path / "first.mjs"
    assert "Did you mean 'first'?" in refusal(load_probe, "frist")


def test_a_file_that_is_no_probe_is_explained(tmp_path):
    assert ".mjs for npm" in refusal(load_probe, write_probe(tmp_path, name="p.js"))
    assert "No such file" in refusal(load_probe, tmp_path / "gone.py")
