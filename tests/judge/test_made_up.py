import pytest

from diffcut._judge.counters import hide, rising
from diffcut._judge.observation import Observation


def found(*settled):
    return rising([Observation(settled=each) for each in settled])


def test_only_the_number_that_rises_is_hidden():
    places = found(*(["3 items", f"at 09:59:{s}", {"n": s}] for s in (58, 58, 59)))
    assert {place.name for place in places} == {"settled[]", "settled[].n"}
    later = Observation(settled=["2 items", "at 10:00:00", {"n": 60}])
    assert hide(later, places).settled == ["2 items", "at <varies>", {"n": "<varies>"}]


@pytest.mark.parametrize(
    "series", [(1, 1, 1), (2, 1, 3), (0.1, 0.2, 0.3), ("a1", "b2", "c3"), ([1, "a"], [2, "b"])]
)
def test_other_variation_is_no_clock(series):
    assert not found(*series)
