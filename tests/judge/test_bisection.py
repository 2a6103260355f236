from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from diffcut._judge.bisection import find_pairs, flips
from diffcut._model.observed import Raised
from diffcut._model.records import Outcome


@given(st.integers(2, 80), st.data())
def test_every_lasting_flip_is_found_with_few_measurements(size, data):
    points = data.draw(st.lists(st.lists(st.integers(1, size - 1), max_size=2), max_size=3))
    missing = data.draw(st.sets(st.integers(1, size - 1), max_size=4)) - {size - 1}
    measured = []

    def outcomes(version):
        return {
            cut: Outcome("reported", settled=sum(point <= version for point in own))
            for cut, own in enumerate(points)
        }

    def measure(version, cuts):
        measured.append(version)
        return None if version in missing else {cut: outcomes(version)[cut] for cut in cuts}

    found = find_pairs(range(size), outcomes(0), outcomes(size - 1), measure)
    usable = [version for version in range(size) if version not in missing]
    assert found == [(a, b) for a, b in pairwise(usable) if outcomes(a) != outcomes(b)]
    assert len(measured) == len(set(measured)) <= len(found) * size.bit_length() + len(missing)


def test_noise_is_no_flip():
    def random_id(number, kind="E"):
        return Outcome("reported", error=Raised(kind, f"request {number}"), flaky=("error",))

    assert not flips(random_id(1), random_id(2))
    assert flips(random_id(1), Outcome("silent"))
    assert not flips(Outcome("silent", verdicts=("silent", "reported")), Outcome("reported"))
