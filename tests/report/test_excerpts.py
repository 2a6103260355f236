import pytest

from diffcut._report.document import text_of
from diffcut._report.excerpts import against, difference, in_brief, returned, stray

LONG = {"type": "TEXT", "delta": "A text that is too long to be shown as JSON."}


def plain(line):
    return "".join(map(text_of, line))


@pytest.mark.parametrize(
    ("got", "wanted", "text"),
    [
        ("same", "same", ""),
        (None, "all", 'the answer lacks "all"'),
        ("ad", "abcd", 'the answer lacks "bc"'),
        ("abab", "ab", 'the answer has an extra "ab"'),
        ([1], [1, 2, 3], "the answer lacks item 2 (2) and 1 more"),
        ([1, 3], [1, 2, 3], "the answer lacks item 2 (2)"),
        ([], [LONG], "the answer lacks item 1 (the TEXT object)"),
        ([1, 2], [1], "the answer has an extra item 2 (2)"),
        ([0, {"text": "b"}], [0, {"text": "ab"}], 'item 2 of the answer, under text, lacks "a"'),
        ({"a": [{"n": 1}]}, {"a": [{"n": 2}]}, "the answer, under a[0].n, is 1 in place of 2"),
        ({}, {"id": 7}, "the answer lacks the field id (7)"),
        ({"id": 7}, {}, "the answer has an extra field id (7)"),
        ([True], [1], "item 1 of the answer is true in place of 1"),
    ],
)
def test_a_difference_is_told_at_its_place(got, wanted, text):
    assert plain(difference(got, wanted)) == text


def test_a_difference_deep_in_a_long_value_is_not_clipped_away():
    start = [LONG] * 500
    got, wanted = ([*start, {"delta": "x" * 999 + end}] for end in ("old", "new"))
    text = plain(difference(got, wanted))
    assert text.startswith("item 501 of the answer, under delta, is …xxx")
    assert ('xold" in place of …x' in text, text.endswith('xnew"')) == (True, True)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a": 1}, '{"a":1}'),
        ("true", '"true"'),
        (LONG, "the TEXT object"),
        ([LONG, LONG], "a list of 2 items"),
        ({"id": 1, "body": LONG}, "an object with id, body"),
    ],
)
def test_a_long_value_is_named(value, text):
    assert plain(in_brief(value)) == text


def test_a_long_text_is_shown_from_just_before_it_parts():
    assert against("a" * 99 + "b", "a" * 100).text == "…" + "a" * 20 + 'b"'


def test_a_returned_value_stands_beside_the_usual_one():
    text = 'the probe returned null, where a whole stream gives "stop"'
    assert plain(returned(None, "stop")) == text


def test_two_values_with_one_name_are_told_apart():
    text = 'what the probe returned, under delta, lacks "!"'
    assert plain(returned(LONG, LONG | {"delta": LONG["delta"] + "!"})) == text


def test_the_first_stray_item():
    text = 'item 2 of what it handed on is "x" in place of "b"'
    assert plain(stray(["a", "x", "y"], ["a", "b", "c"])) == text
    assert stray(["a"], ["a", "b"]) == ()


def test_a_skipped_item_is_not_called_wrong():
    assert plain(stray(["b", "c"], ["a", "b", "c"])) == 'what it handed on lacks item 1 ("a")'


def test_further_items_that_differ_are_counted():
    assert difference(["a", "x", "y"], ["a", "b", "c"])[-1] == ", and 1 more item differs"
