import json
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from diffcut._commands.new import new_probe
from diffcut._probe.loading import builtin_probes, load_probe
from diffcut._system.files import PROBES
from support.inputs import refusal, write_probe
from support.streams import npm_install, payloads


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def new(ecosystem="pypi", package="sdk", *, stream=None, like=None, output=None):
    return new_probe(
        ecosystem,
        package,
        stream=stream and Path(stream),
        like=like,
        output=output and Path(output),
    ).path


def test_a_plain_python_probe_loads_and_fails_until_it_is_edited():
    path = new("pypi", "my.sdk")
    assert (path, load_probe(path).package) == (Path("my.sdk-probe.py"), "my.sdk")
    with pytest.raises(NotImplementedError, match="does not call the SDK"):
        runpy.run_path(path)["replay"](None)


@pytest.mark.needs("node")
def test_a_plain_javascript_probe_loads_and_fails_until_it_is_edited():
    path = new("npm", "@my/sdk")
    assert (path, load_probe(path).package) == (Path("my-sdk-probe.mjs"), "@my/sdk")
    script = f"import('./{path}').then((probe) => probe.replay())"
    done = subprocess.run(["node", "-e", script], capture_output=True, text=True)
    assert done.returncode
    assert "does not call the SDK" in done.stderr


def test_a_stream_is_found_from_any_folder(tmp_path, monkeypatch):
    Path('a "é😀" [1].jsonl').write_text("7")
    path = new(stream='a "é😀" [1].jsonl', output="deep/er/p.py").absolute()
    monkeypatch.chdir(tmp_path.parent)
    assert [payloads(stream) for stream in load_probe(path).streams] == [[7]]


def test_like_copies_streams_and_keeps_the_rest(tmp_path):
    for name in ("model/a/x.sse", "model/b/x.sse", "model/b/bad.sse"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("" if "bad" in name else f"data: {name}\n\n")
    keys = 'streams = [\n  "a/*",\n  "b/*",\n]\n# Why.\nexclude = ["bad"]\ndescription = "Old."'
    model = write_probe(tmp_path / "model", keys)
    original = load_probe(model)
    path = new("pypi", "other", like=str(model))
    Path("model").rename("gone")
    copy = load_probe(path)
    assert (copy.package, copy.streams, copy.excluded) == (
        "other",
        original.streams,
        original.excluded,
    )
    assert "# # Why." in copy.text
    assert "Old." not in copy.text


def test_like_with_a_stream_frames_it_as_the_model_does(tmp_path):
    Path("x.jsonl").write_text("7")
    model = write_probe(tmp_path, "events = [\n1,\n]\ndone = true")
    (stream,) = load_probe(new(stream="x.jsonl", like=str(model))).streams
    assert payloads(stream) == [7, "[DONE]"]


@pytest.mark.parametrize("model", builtin_probes(), ids=lambda model: model.name)
def test_every_built_in_can_be_copied(model):
    path = new(model.ecosystem, model.package, like=model.name, output=model.path.name)
    original = load_probe(model.name)
    copy = load_probe(str(path) + model.name.removeprefix(model.path.stem))
    assert replace(copy, path=original.path, text=original.text) == original
    assert path.suffix == ".py" or 'import("./cut.d.ts").Cut' in path.read_text()


@pytest.mark.parametrize("model", builtin_probes(), ids=lambda model: model.name)
def test_every_built_in_carries_its_stream_and_header_to_the_other_language(model):
    other = "npm" if model.ecosystem == "pypi" else "pypi"
    original = load_probe(model.name)
    name = model.path.stem + (".mjs" if other == "npm" else ".py")
    copy = load_probe(new(other, like=model.name, output=name))
    assert (copy.package, copy.dependencies, copy.requires) == ("sdk", (), None)
    assert "does not call the SDK yet" in copy.text
    own = ("name", "path", "text", "ecosystem", "package", "description", "dependencies")
    own += ("requires", "function")
    assert replace(copy, **{field: getattr(original, field) for field in own}) == original


def test_a_conversation_and_awkward_text_reach_the_other_language(tmp_path):
    response = {"status": 200, "content": {"mimeType": "text/event-stream", "text": "data: 1\n\n"}}
    entry = {"request": {"method": "POST", "url": "http://localhost/a"}, "response": response}
    Path("talk.har").write_text(json.dumps({"log": {"entries": [entry]}}))
    keys = 'conversation = "talk.har"\nerror_event = { "a b" = ["\\u2028\\n", 1.5, true, {}] }'
    model = write_probe(tmp_path, f'{keys}\nimports = ["."]')
    copy = load_probe(new("npm", like=str(model), output="web/p.mjs"))
    assert copy.conversation == load_probe(model).conversation != ()
    assert "\u2028" not in copy.text
    assert copy.imports.named == ()


@pytest.mark.parametrize(
    ("package", "like", "expected"),
    [
        ("npm:@ai-sdk/openai-compatible", "vercel-ai-http", ("ai",)),
        ("npm:other", "vercel-ai-http", ("@ai-sdk/openai-compatible", "ai")),
        ("pypi:HTTPX_sse", "httpx-sse", ("httpx",)),
        ("pypi:httpx-sse", "mcp", ("mcp",)),
    ],
)
def test_like_keeps_what_the_copied_code_imports(package, like, expected):
    assert load_probe(new(*package.split(":"), like=like)).dependencies == expected


def test_like_keeps_the_local_folders_from_another_place(tmp_path):
    Path("app").mkdir()
    Path("app/a.py").touch()
    model = write_probe(tmp_path, 'events = [1]\nimports = ["app"]')
    assert [*load_probe(new(like=str(model), output="checks/p.py")).imports.files] == [
        "../app/a.py"
    ]


@pytest.mark.parametrize(
    ("ecosystem", "package", "stream", "expected"),
    [
        ("pypi", "Google_GenAI", "stock:gemini", "google-genai"),
        ("npm", "@anthropic-ai/sdk", "stock:anthropic", "anthropic-node"),
        ("npm", "@anthropic-ai/sdk", None, "anthropic-node"),
        ("pypi", "openai", None, "openai"),
        ("pypi", "openai", "stock:openai-chat", "openai"),
        ("pypi", "openai", "stock:openai-responses", "openai-responses"),
        ("pypi", "openai", PROBES / "streams/realtime.jsonl", "openai-realtime"),
        ("npm", "openai", "stock:openai-chat", "openai-node-chat"),
        ("npm", "ai", "stock:openai-chat", "vercel-ai-http"),
        ("npm", "ai", "stock:anthropic", None),
        ("pypi", "anthropic", "stock:bedrock", None),
        ("pypi", "ai", None, None),
    ],
)
def test_a_built_in_probe_is_the_start_if_it_reads_the_stream(ecosystem, package, stream, expected):
    made = new_probe(ecosystem, package, stream=stream and Path(stream), like=None, output=None)
    assert made.copy_of == expected
    assert ("does not call the SDK yet" in load_probe(made.path).text) == (expected is None)


@pytest.mark.parametrize("like", [None, "openai", "anthropic-node"])
def test_a_stock_stream_brings_its_own_format_and_no_file(like):
    path = new(stream="stock:ollama", like=like)
    assert load_probe(path).streams == load_probe("ollama").streams
    assert "error_event" not in path.read_text()
    assert [*Path().iterdir()] == [path]


def test_nothing_is_overwritten():
    Path("cut.d.ts").write_text("mine")
    new("npm").write_text("edited")
    assert "already exists" in refusal(new, "npm")
    assert [path.read_text() for path in sorted(Path().iterdir())] == ["mine", "edited"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"stream": "bad.jsonl"}, "not valid JSON"),
        ({"stream": "gone.sse"}, "no file at"),
        ({"package": "sdk==1"}, "not a package name"),
        ({"package": "../sdk"}, "not a package name"),
        ({"output": "p.mjs"}, "must end in .py"),
        ({"output": "bad.jsonl/p.py"}, "cannot be written"),
        ({"like": "model.mjs"}, "cannot be read"),
        ({"stream": "stock:gemeni"}, "Did you mean 'stock:gemini'"),
        ({"package": "openai", "stream": "bad.jsonl"}, "not valid JSON"),
        ({"like": "inline.py", "package": "other"}, "edit it yourself"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, arguments, expected):
    Path("bad.jsonl").write_text("{")
    Path("inline.py").write_text(
        '# /// script\n# tool.diffcut = { package = "sdk", events = [1] }\n# ///\n'
    )
    before = set(tmp_path.iterdir())
    assert expected in refusal(new, **arguments)
    assert set(tmp_path.iterdir()) == before


@pytest.mark.real
@pytest.mark.needs("node", "npm")
def test_typescript_checks_a_new_probe_against_the_types(tmp_path):
    npm_install(tmp_path, "typescript@5.9.3")
    path = new("npm")
    calls = "cut.deliver(cut.events[0]); cut.note(cut.url, cut.signal.aborted); cut.delivr(1);"
    path.write_text(path.read_text().replace("  throw", f"  {calls}\n  throw"))
    command = ["node_modules/.bin/tsc", "--checkJs", "--noEmit", "--strict", str(path)]
    (error,) = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert "'delivr' does not exist on type 'Cut'" in error
