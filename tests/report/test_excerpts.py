import pytest

from diffcut._report.document import text_of
from diffcut._report.excerpts import loss, stray


@pytest.mark.parametrize(
    ("got", "wanted", "text"),
    [
        (None, "all", 'lost "all"'),
        ("ad", "abcd", 'lost "bc"'),
        ("abab", "ab", 'added "ab"'),
        ([1], [1, 2, 3], "lost [2,3]"),
        ([0, {"id": 1, "text": "b"}], [0, {"id": 1, "text": "ab"}], 'lost "a"'),
        ({"amount": 10}, {"amount": 1000}, '{"amount":10} in place of {"amount":1000}'),
        (
            {"a": "", "b": "x"},
            {"a": "y", "b": "z"},
            '{"a":"","b":"x"} in place of {"a":"y","b":"z"}',
        ),
        ([True], [1], "[true] in place of [1]"),
    ],
)
def test_loss(got, wanted, text):
    assert "".join(map(text_of, loss(got, wanted))) == text


def test_the_first_stray_item():
    assert "".join(map(text_of, stray(["a", "c"], ["a", "b", "c"]))) == 'item 2 is "c", not "b"'
