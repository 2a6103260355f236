import pytest

from diffcut._judge.made_up import MadeUp
from diffcut._judge.observation import Observation
from diffcut._model.observed import Raised
from diffcut._streams.stream import Event, Stream

NOW = 1_798_750_000
STREAM = Stream("s", "", "sse", b"", (0,), (Event({"id": "call_417xyz", "created": 7}, 0),))


def taught(*values, field="delivered", is_series=False):
    made_up = MadeUp(lambda: NOW, given="sk-given1234567890123456")
    runs = [Observation(**{field: each}) for each in values]
    made_up.learn("candidate", runs, STREAM, is_series=is_series)
    return lambda value, side="candidate": getattr(
        made_up.hide(side, Observation(**{field: value}), STREAM), field
    )


def test_an_id_is_masked_in_every_item_unless_the_stream_sent_it():
    shown = taught([{"id": "run-1a2b3c", "n": 1}], [{"id": "run-9z8y7x", "n": 1}])
    items = [{"id": "run-000000"}, {"id": "call_417xyz"}, {"id": "run-111111", "to": "run-222222"}]
    assert shown(items) == [{"id": "<varies>"}, items[1], {"id": "<varies>", "to": "run-222222"}]
    assert shown(items, "baseline") == items


def test_only_the_part_of_a_text_that_varies_is_masked():
    shown = taught(
        *(Raised("E", f"request {it} failed") for it in ("a1b2c3", "d4e5f6")), field="error"
    )
    assert shown(Raised("E", "request 0a0b0c got 503")).message == "request <varies> got 503"


@pytest.mark.parametrize("clock", [NOW, NOW * 1000, "2026-12-31T20:46:40.120Z", "20:46:40"])
def test_the_time_is_masked_on_both_sides_before_it_has_ticked(clock):
    shown = taught([{"created": clock}])
    assert shown([{"created": clock}, {"created": 7}], "baseline") == [
        {"created": "<varies>"},
        {"created": 7},
    ]


def test_a_duration_is_masked_on_the_side_where_it_was_equal_by_chance():
    assert taught([{"took_ms": 0}], [{"took_ms": 1}])([{"took_ms": 0}], "baseline") == [
        {"took_ms": "<varies>"}
    ]


def test_a_small_number_is_a_counter_only_if_it_rises_over_fresh_runs():
    assert taught(1, 2, 3, field="settled", is_series=True)(4) == "<varies>"
    assert taught(2, 1, 3, field="settled", is_series=True)(4) == 4
    assert taught(1, 2, field="settled")(4) == 4


@pytest.mark.parametrize(
    "runs",
    [
        ("done", "error"),
        (["a1b2c3", "x"], ["d4e5f6", "y"]),
        ("call_417xyz", "call_999abc"),
        (True, False),
    ],
)
def test_what_is_merely_unsteady_stays_in_view(runs):
    assert taught(*runs, field="settled")(runs[1]) == runs[1]


@pytest.mark.parametrize(
    ("old", "new", "is_masked"),
    [
        ("sdk/1.2.3 python", "sdk/1.3.0.dev4 python", True),
        ("3f2b8c1e-0d4a-4b7e-9c55-1f0e2d3c4b5a", "77aa8c1e-0d4a-4b7e-9c55-1f0e2d3c4b00", False),
        ("sdk/1.2.3 python", "other/1.3.0 python", False),
        ("sdk/14.0", "sdk/14.1.dev2", True),
        ("2.0", "3.0", False),
        ("2023-06-01", "2023-01-01", False),
        ("sk-given1234567890123456", "sk-other1234567890123456", False),
    ],
)
def test_a_version_is_no_difference_between_builds(old, new, is_masked):
    made_up = MadeUp(lambda: NOW, given="sk-given1234567890123456 14.0", versions=["14.0"])
    before, after = (Observation(result={"by": each}) for each in (old, new))
    made_up.learn_between(before, after, STREAM)
    shown = [made_up.hide("baseline", each, STREAM).result for each in (before, after)]
    assert (shown[0] == shown[1]) == is_masked
