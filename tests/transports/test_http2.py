"""HTTP/2 and gRPC, through the client that is built into Node."""

import pytest

from diffcut import MeasureError, UsageError
from support.downloads import MESSAGES, over_http2, verify_with
from support.equal_builds import against_itself
from support.kit import only, rows, verdicts

pytestmark = only("npm")
BOTH = pytest.mark.parametrize("transport", ["http2", "grpc"])


@BOTH
def test_a_sound_client_has_no_finding_under_any_ending(kit, transport):
    result = kit.sweep(over_http2(kit, transport), endings="all", cuts="events,splits")

    assert ([each.id for each in result.findings], result.exit_code) == ([], 0)
    own = {"rst-stream", "goaway", *["no-trailers", "error"] * (transport == "grpc")}
    for ending in ("drop", "reset", *own):
        assert verdicts(result, ending=ending)[:3] == ["reported"] * 3, ending
    assert "no-trailers" in own or not rows(result, ending="no-trailers")
    assert result.controls[0].build.request_log[0]["body"] == {"id": 7}


@pytest.mark.parametrize(
    ("transport", "fault", "found"),
    [
        ("grpc", "half", "clean-silent"),
        ("grpc", "swallow", "error-swallowed"),
        ("grpc", "leak", "abort-leaked"),
        ("http2", "ignores-reset", "early-end-silent"),
    ],
)
def test_verify_finds_a_planted_fault_unasked(own_kit, transport, fault, found):
    result = verify_with(own_kit, fault, over_http2(own_kit, transport, "sound", fault))

    assert ("regressed", found) in [(each.change, each.id) for each in result.findings]
    assert result.plan.edits["answer"] > 5


@pytest.mark.parametrize(
    ("fault", "cut", "change"),
    [
        ("no-lone-status", "answer:16-post-a-b-c/events/clean/3", "regressed"),
        ("escaped", "answer:16-post-a-b-c/events/clean/3", "regressed"),
        ("short-length", "edit:pad@1/events/clean/3", "changed"),
        ("empty", "edit:insert-empty/events/clean/4", "changed"),
    ],
)
def test_what_only_a_grpc_server_says_is_tried(kit, fault, cut, change):
    [row] = kit.compare(over_http2(kit, "grpc", after=fault), only=f"probe/{cut}").rows
    assert (row.change, row.baseline.is_defect) == (change, False)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("duplex", 'The end of `POST /a.B/C` is now `"not sent"`, and was `"sent"`'),
        ("deadline", 'is now `"<on the order of 0.001 s>"`, and was `"<on the order of 1 s>"`'),
        ("length", "\\u0000\\t{"),
    ],
)
def test_a_change_in_how_a_call_is_made_shows(kit, fault, words):
    result = kit.compare(over_http2(kit, "grpc", after=fault), endings="clean")
    assert words in result.findings[-1].title


def test_a_call_with_one_message_is_not_intact_without_it(kit):
    result = kit.sweep(over_http2(kit, "grpc", keys='events = [{ a = "b" }]\n'), endings="clean")
    assert verdicts(result) == ["unjudged", "intact"]


def test_a_missing_status_and_a_late_error_count(kit):
    result = kit.compare(over_http2(kit, "grpc", "no-status"), endings="no-trailers,error")

    assert verdicts(result, "baseline", ending="no-trailers") == [*["silent"] * 3, "intact"]
    assert [row.change for row in rows(result, ending="no-trailers")] == [*["fixed"] * 3, "changed"]
    assert [row.candidate.relayed for row in rows(result, ending="error")] == [True] * 4


def test_an_early_status_ok_is_a_loss_only_if_the_last_event_has_to_come(kit):
    usual = kit.sweep(over_http2(kit, "grpc"), endings="clean")
    strict = kit.sweep(
        over_http2(kit, "grpc", keys=f"{MESSAGES}final_event = true"), endings="clean"
    )

    assert verdicts(usual) == ["intact"] * 4
    assert verdicts(strict) == [*["silent"] * 3, "intact"]


@pytest.mark.parametrize("way", ["duplex", "closes-at-once"])
def test_a_client_may_keep_its_request_open_or_say_goaway(kit, way):
    result = kit.sweep(over_http2(kit, "grpc", after=way), only="drop/2")
    assert [each.build.verdict for each in (*result.controls, *result.rows)] == [
        "intact",
        "reported",
    ]


def test_messages_may_be_binary_large_or_filled_from_the_request(kit):
    long = "x" * 100_000  # More than a window of flow control.
    keys = f'events = [{{ "$binary" = "CAE=" }}, {{ id = "{{{{request.json.id}}}}" }}, "{long}"]'
    [control] = kit.sweep(over_http2(kit, "grpc", keys=keys), only="drop/1").controls
    assert control.build.delivered == ["\b\1", {"id": 7}, long]


def test_a_client_that_makes_no_room_for_the_rest_waits_out_its_timeout(kit):
    keys = f'events = ["{"x" * 300_000}"]\n'
    [row] = kit.compare(over_http2(kit, "grpc", after="no-room", keys=keys), only="clean/1").rows
    assert (row.change, row.candidate.error.type) == ("regressed", "TimeoutError")


def test_a_scripted_reply_is_one_message_with_a_status(kit):
    keys = f"{MESSAGES}replies = [{{ when.json.id = 7, json = {{ ready = true }}, times = 1 }}]"
    path = over_http2(kit, "grpc", keys=keys)
    first = "for await (const reply of call(cut, true)) cut.note('reply', reply);\n"
    path.write_text(path.read_text().replace("const shown", f"{first}const shown"))
    assert kit.sweep(path, only="drop/1").controls[0].build.notes == {"reply": {"ready": True}}


@pytest.mark.parametrize(
    ("transport", "named"), [("http2", "http"), ("grpc", "http"), ("grpc", "http2")]
)
def test_a_client_is_told_which_transport_to_name(kit, transport, named):
    with pytest.raises(MeasureError) as raised:
        kit.sweep(over_http2(kit, transport, named=named))
    assert raised.value.hint == f'Set transport = "{transport}" in the probe\'s header.'


def test_the_other_way_round_too(kit):
    with pytest.raises(MeasureError, match=r"speaks HTTP/1\.1"):
        kit.sweep(kit.probe(keys='transport = "http2"'))
    with pytest.raises(UsageError, match="http has no ending goaway"):
        kit.sweep(endings="goaway")


@BOTH
@pytest.mark.full
def test_equal_builds_show_no_change_in_two_thousand_cuts_on_busy_cores(kit, transport):
    events = ", ".join([*(f'{{ text = "wörd {n}" }}' for n in range(15)), "{ end = true }"])
    path = over_http2(kit, transport, keys=f"events = [{events}]\n")
    options = {"cuts": "events,bytes,splits", "endings": "clean,drop,reset,rst-stream,goaway,abort"}
    [result] = against_itself(path, 1, index_url=kit.registry.url, **options)

    assert len(result.rows) > 2_000
    assert [row.id for row in result.rows if row.change != "unchanged"] == []
    assert not any(row.candidate.may_be_defect for row in result.rows)
