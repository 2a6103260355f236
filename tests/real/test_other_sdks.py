"""SDKs with no built-in probe, on which a simpler rule gave a wrong table."""

from pathlib import Path

import pytest

from support.real import column, compare, sweep, verdicts

pytestmark = pytest.mark.real

PROBES = Path(__file__).parent / "probes"


def test_huggingface_hub_0_26_stops_swallowing_an_error_event():
    result = compare(PROBES / "huggingface.py", "0.25.0", "0.26.0", endings="clean")

    whole = result.rows[-1]
    assert (whole.baseline.verdict, whole.candidate.verdict) == ("swallowed", "reported")
    assert (whole.change, result.exit_code) == ("fixed", 0)
    assert sweep(PROBES / "huggingface.py", "0.26.0").exit_code == 0


def test_mistralai_2_4_runs_out_of_connections_before_it_requests_the_stream():
    result = compare(PROBES / "mistralai.py", "2.4.5", "2.10.1", endings="clean")

    [control] = result.controls
    assert (control.baseline.verdict, control.baseline.error.type) == ("broken", "PoolTimeout")
    assert column(result, "change") == ["changed"] * 5 + ["fixed"]


@pytest.mark.parametrize("gap", ["data: b\n\n", "id: 2\n\ndata: b\n\n"])
def test_eventsource_resumes_soundly_around_an_event_without_an_id(tmp_path, gap):
    stream = tmp_path / "gap.sse"
    stream.write_text(f"retry: 10\nid: 1\ndata: a\n\n{gap}id: 3\ndata: c\n\ndata: [DONE]\n\n")
    result = sweep(PROBES / "eventsource.mjs", "5.1.7", streams=stream, endings="drop")

    assert verdicts(column(result, "build", "drop")) == ["intact"] * 5
