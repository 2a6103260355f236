"""Real fixes and defects in downloads and in gRPC. Each script is run where diffcut is not."""

import subprocess
import sys
from pathlib import Path

import pytest

import diffcut
from support.equal_builds import against_itself
from support.kit import DIFFCUT, rows
from support.real import compare, sweep

pytestmark = pytest.mark.real
PROBES = Path(__file__).parent / "probes"
TODAY = {"as_of": "2027-01-01"}


def ids(result):
    return [(each.change, each.id) for each in result.findings]


def test_urllib3_2_raises_on_a_body_that_is_shorter_than_its_length():
    result = compare(PROBES / "download.py", "1.26.20", "2.0.2")

    assert ("fixed", "early-end-silent") in ids(result)
    assert {row.candidate.error.type for row in rows(result, change="fixed")} == {
        "ChunkedEncodingError"
    }


def test_huggingface_hub_starts_again_if_its_range_is_ignored():
    cut = f"body+large/ranges-ignored/bytes/stall/{11 << 20}"
    [row] = compare(PROBES / "resumed_download.py", "1.4.0", "1.4.1", only=cut).rows

    assert row.change == "fixed"
    assert [it.content["size"] >> 20 for it in (row.baseline, row.candidate)] == [22, 12]


def test_node_fetch_fails_on_a_split_last_chunk_if_its_caller_reads_late():
    result = sweep(PROBES / "late_reader.mjs", "3.3.2", spellings="chunk-splits", endings="drop")
    assert (None, "chunk-splits-broken-err-stream-premature-close") in ids(result)


def test_grpc_js_calls_a_dropped_connection_unavailable():
    result = compare("grpc-js", "1.12.3", "1.12.4", endings="drop,stall")
    [row] = rows(result, ending="drop", k=2)

    assert (row.baseline.error.code, row.candidate.error.code) == (1, 14)
    assert ids(result) == [("changed", "drop-changed-error")]


@pytest.mark.parametrize(
    ("probe", "version"), [("grpcio", "1.86.1"), ("grpcio:async", "1.86.1"), ("grpc-js", "1.14.7")]
)
def test_half_a_message_and_the_status_ok_pass_for_success(probe, version):
    result = sweep(probe, version, cuts="events,bytes", endings="all", sample=True, **TODAY)

    assert ids(result) == [(None, "clean-silent")]
    assert {row.build.verdict for row in rows(result, ending="clean", cuts="events")} == {"intact"}


@pytest.mark.parametrize(
    ("probe", "cut"),
    [
        ("grpcio", "run/as-recorded/bytes/clean/20"),
        ("httpx:http2", "body/gzip-members/events/clean/1"),
    ],
)
def test_a_python_script_serves_http2(probe, cut, tmp_path):
    diffcut.save(diffcut.sweep(probe, only=cut), tmp_path / "result.json")
    subprocess.run([*DIFFCUT, "repro", "result.json", "--output", "r.py"], cwd=tmp_path, check=True)
    argv = [sys.executable, "-m", "uv", "run", "--no-project", "r.py"]
    ran = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (ran.returncode, ran.stdout.endswith("is there.\n")) == (1, True), (
        ran.stdout + ran.stderr
    )


def test_a_protobuf_message_is_stored_as_its_fields_and_takes_a_field_that_it_does_not_know():
    cut = "protobuf_messages/edit:pad@1/events/clean/2"
    [row] = sweep(PROBES / "protobuf_messages.py", "1.86.1", only=cut, **TODAY).rows
    assert row.build.delivered == [{"paths": ["a", "b"]}, {"paths": ["c"]}]


def test_equal_builds_of_grpcio_show_no_change_in_two_thousand_cuts_on_busy_cores():
    endings = "clean,drop,reset,rst-stream,goaway,no-trailers,error"
    [result] = against_itself("grpcio", 1, cuts="events,bytes,splits", endings=endings)

    assert len(result.rows) > 2_000
    assert [row.id for row in result.rows if row.change not in ("unchanged", "still-broken")] == []
