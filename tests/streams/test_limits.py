import gzip
import re
from pathlib import Path

import pytest

from diffcut._common import limits
from diffcut._probe.loading import load_probe
from diffcut._streams.recordings import formats
from support.inputs import load_file, refusal, write_probe
from support.recordings import SSE, cassette

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"


def test_the_page_states_every_limit_as_the_code_has_it():
    stated = dict(re.findall(r"^- `([A-Z_]+)`, ([^:]+):", PAGE.read_text(), re.MULTILINE))
    assert stated.pop("KEPT_BODY_BYTES") == f"{limits.KEPT_BODY_BYTES // 1024} KiB"
    assert stated == {
        name: f"{value // limits.MIB:,} MiB" if name.endswith("_BYTES") else f"{value:,}"
        for name, value in vars(limits).items()
        if name.isupper() and name not in ("MIB", "KEPT_BODY_BYTES")
    }


def frame(size):
    return b"data: " + b"a" * (size - 8) + b"\n\n"


@pytest.mark.parametrize(
    ("name", "pack"), [("x.sse", bytes), ("x.yaml", lambda body: cassette(gzip.compress(body)))]
)
@pytest.mark.slow
def test_stream_size(tmp_path, name, pack):
    assert len(load_file(tmp_path, name, pack(frame(limits.STREAM_BYTES)))[0].events) == 1
    assert "16 MiB" in refusal(load_file, tmp_path, name, pack(frame(limits.STREAM_BYTES + 1)))


@pytest.mark.parametrize(("name", "form"), [("x.jsonl", '"%s"'), ("x.json", '["%s"]')])
@pytest.mark.slow
def test_stream_size_of_items(tmp_path, name, form):
    assert "16 MiB" in refusal(load_file, tmp_path, name, form % ("a" * limits.STREAM_BYTES))


def test_a_file_with_no_end(tmp_path):
    assert "64 MiB" in refusal(load_probe, write_probe(tmp_path), ["/dev/zero"])


def test_many_streams_that_unzip_to_too_much(tmp_path):
    bodies = [gzip.compress(frame(limits.STREAM_BYTES))] * 5
    assert "unzipped, is larger than the limit of 64" in refusal(
        load_file, tmp_path, "x.yaml", cassette(*bodies)
    )


def test_probe_size(tmp_path):
    path = write_probe(tmp_path, "events = [1]")
    path.write_bytes(path.read_bytes().ljust(limits.PROBE_BYTES))
    assert load_probe(path).package == "sdk"
    path.write_bytes(path.read_bytes() + b" ")
    assert "1 MiB" in refusal(load_probe, path)


def nested(levels):
    return "[" * levels + "]" * levels


@pytest.mark.parametrize(
    ("name", "form"),
    [("x.sse", "data: %s\n\n"), ("x.ndjson", "%s\n"), ("x.jsonl", "%s"), ("x.json", "[%s]")],
)
def test_nesting_in_a_stream(tmp_path, name, form):
    assert load_file(tmp_path, name, form % nested(limits.NESTING))
    for levels in (limits.NESTING + 1, 1_000_000):
        assert "levels deep" in refusal(load_file, tmp_path, name, form % nested(levels))


def test_nesting_in_yaml(tmp_path):
    text = cassette(SSE) + "more: "
    assert load_file(tmp_path, "x.yaml", text + nested(limits.NESTING - 1))
    for levels in (limits.NESTING, 1_000_000):
        assert "levels deep" in refusal(load_file, tmp_path, "x.yaml", text + nested(levels))


def test_nesting_in_a_header(tmp_path):
    assert load_probe(write_probe(tmp_path, f"events = {nested(limits.NESTING - 3)}"))
    for keys in (
        f"events = {nested(limits.NESTING - 2)}",
        f"events = {nested(100_000)}",
        "a." * 400_000 + "a = 1",
    ):
        assert "levels deep" in refusal(load_probe, write_probe(tmp_path, keys))


def test_dots_in_a_headers_text_are_not_nesting(tmp_path):
    dots = "." * 200
    assert load_probe(write_probe(tmp_path, f'# {dots}\nevents = ["{dots}", """\n{dots}"""]'))


def test_yaml_aliases(tmp_path):
    text = cassette(SSE) + "one: &a x\nmore:\n" + "- *a\n" * limits.YAML_ALIASES
    assert load_file(tmp_path, "x.yaml", text)
    assert "1,000 YAML aliases" in refusal(load_file, tmp_path, "x.yaml", text + "- *a\n")


def test_aliases_of_aliases_are_never_expanded(tmp_path):
    laughs = "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9}]\n" for n in range(1, 99))
    assert load_file(tmp_path, "x.yaml", cassette(SSE) + "k0: &k0 x\n" + laughs)


def test_timeout(tmp_path):
    keys = "events = [1]\ntimeout = %d"
    assert load_probe(write_probe(tmp_path, keys % limits.TIMEOUT_SECONDS)).timeout == 600
    assert "600" in refusal(load_probe, write_probe(tmp_path, keys % (limits.TIMEOUT_SECONDS + 1)))


@pytest.mark.parametrize(
    ("name", "line"), [("x.sse", b"data:1\n\n"), ("x.jsonl", b"1\n"), ("x.log", b"data:1\n\n")]
)
def test_too_many_tiny_events_are_refused_before_any_is_read(tmp_path, monkeypatch, name, line):
    monkeypatch.setattr(formats, "mistakes", None)
    assert "16 MiB" in refusal(load_file, tmp_path, name, line * (18_000_000 // len(line)))
