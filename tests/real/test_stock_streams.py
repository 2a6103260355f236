"""Each stock stream, through its provider's own SDK."""

import subprocess

import pytest

from diffcut._common.values import strings_in
from diffcut._streams.stock import FORMATS
from support.kit import DIFFCUT, run
from support.real import TEXT, column, errors, sweep

pytestmark = pytest.mark.real

SDKS = [
    ("openai-chat", "openai", "3.76.1", "stop", "APIError"),
    ("openai-chat", "openai-node-chat:helper", "7.79.0", "stop", "APIError"),
    ("openai-responses", "openai-responses", "3.76.1", "completed", "APIError"),
    ("openai-responses", "openai-node", "7.79.0", "completed", "APIError"),
    ("anthropic", "anthropic", "2.25.0", "end_turn", "APIStatusError"),
    ("anthropic", "anthropic-node", "1.25.0", "end_turn", "APIError"),
    ("gemini", "google-genai", "3.12.0", "STOP", "ServerError"),
    ("gemini", "google-genai-node", "2.32.0", "STOP", "ApiError"),
    ("bedrock", "bedrock", "1.45.9", "end_turn", "EventStreamError"),
    ("ollama", "ollama", "0.6.5", "stop", "ResponseError"),
]


def test_each_is_checked():
    assert {name for name, *_ in SDKS} == set(FORMATS)


@pytest.mark.parametrize(("name", "probe", "version", "settled", "error"), SDKS)
def test_the_sdk_reads_the_text_and_raises_the_error(name, probe, version, settled, error):
    result = sweep(probe, version, streams=f"stock:{name}", endings="clean,error")

    whole = column(result, "build")[-1]
    assert (whole.verdict, whole.settled) == ("intact", settled)
    assert "".join(strings_in(whole.content)) == TEXT
    failed = [row.build for row in result.rows if row.ending == "error"]
    assert set(errors(failed)) == {error}
    assert all("The server is overloaded" in each.error.message for each in failed)


@pytest.mark.parametrize(("name", "probe", "version"), [each[:3] for each in SDKS])
def test_the_sdk_reads_the_rich_stream(name, probe, version):
    stream = f"{name}+rich"
    result = sweep(probe, version, streams=f"stock:{stream}", endings="clean", sample=True)
    whole = result.controls[0].build
    assert whole.verdict == "intact"
    seen = str([whole.delivered, whole.result])
    assert all(part in seen for part in ("aus Köln", "is due.", "pay", "412"))


@pytest.mark.parametrize(
    ("package", "name", "version"),
    [("pypi:google-genai", "gemini", "3.12.0"), ("npm:@anthropic-ai/sdk", "anthropic", "1.25.0")],
)
def test_two_commands_lead_from_no_files_to_a_report(tmp_path, package, name, version):
    probe = run("new", package, "--stream", f"stock:{name}", cwd=tmp_path).stdout.strip()
    frozen = ["--build", version, "--as-of", "2026-12-24", "--allow-stale"]
    report = subprocess.check_output([*DIFFCUT, "sweep", probe, *frozen], cwd=tmp_path, text=True)
    assert report.startswith("No defect")
