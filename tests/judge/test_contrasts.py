"""Which differences in the requests count, where a clock has a part in them."""

import pytest

from diffcut._judge.contrasts import Contrasts
from diffcut._judge.observation import Observation

LISTEN = {"method": "GET", "path": "/"}
RESUME = {**LISTEN, "headers": {"last-event-id": "2"}}
CANCEL = {"method": "POST", "path": "/", "body": {"method": "cancel"}}
END = {"method": "DELETE", "path": "/"}


@pytest.mark.parametrize(
    ("before", "after", "counts"),
    [
        ([*[RESUME] * 9, LISTEN], [*[RESUME] * 8, LISTEN], False),
        ([LISTEN, CANCEL, END], [LISTEN, CANCEL, LISTEN, END], False),
        ([CANCEL, END], [END, CANCEL], False),
        ([RESUME, END], [RESUME, CANCEL, END], True),
        ([RESUME, LISTEN], [RESUME, RESUME], True),
    ],
    ids=["one more round", "one more timer", "another order", "a new request", "a lost header"],
)
def test_in_a_run_that_ends_at_its_timeout(before, after, counts):
    def suspected(**fields):
        runs = (Observation(request_log=log, requests=1, **fields) for log in (before, after))
        return bool(Contrasts().suspected(*runs))

    assert (suspected(), suspected(waited_out=True)) == (True, counts)
