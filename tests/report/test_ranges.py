import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._report import ranges
from support.results import row


@pytest.mark.parametrize(
    ("ks", "text"),
    [
        (range(4), "0–3"),
        ([4], "4"),
        ([2, 3, 4, 6, 7, 10, 11], "2–4, 6–7, 10–11"),
        (range(3, 1000, 10), "3, 13, … 993 (100 cuts, repeating every 10)"),
        ([k for k in range(1, 99) if k % 7 < 3], "1–2, 7–9, … 98 (42 cuts, repeating every 7)"),
        ([k * k for k in range(2, 12)], "4, 9, … 121 (10 cuts)"),
    ],
)
def test_numbers(ks, text):
    assert ranges.numbers(ks, "cut") == text


@given(st.sets(st.integers(0, 40), min_size=1))
def test_a_range_names_exactly_its_cuts_or_counts_them(ks):
    text = ranges.numbers(ks, "cut")
    if "…" in text:
        assert f"({len(ks)} cuts" in text
    else:
        ends = [[int(end) for end in run.split("–")] for run in text.split(", ")]
        assert {k for run in ends for k in range(run[0], run[-1] + 1)} == ks


@pytest.mark.parametrize(
    ("phrases", "text"),
    [
        (["event 3, between CR and LF"] * 2, "event 3, between CR and LF"),
        ([f"event {n}, inside its data" for n in (1, 2, 4)], "events 1–2, 4, inside their data"),
        (["after event 3", "inside the BOM"], "after event 3; inside the BOM"),
        (
            ["event 1, inside its name", "after event 1", "event 2, inside its data"],
            "in and around events 1–2",
        ),
    ],
)
def test_places(phrases, text):
    assert ranges.places([row(k, where=phrase) for k, phrase in enumerate(phrases)]) == text
