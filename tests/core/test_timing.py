import pytest

from diffcut._core.noise import Scrubber
from diffcut._core.timing import Timing, timed_out_too_soon, waited_out


@pytest.mark.parametrize(
    ("timing", "says_so", "requests", "hung"),
    [
        (Timing(1, 1.02, waited=0.98), True, 1, True),
        (Timing(1, 1.02, waited=0.98), False, 1, True),
        (Timing(1, 0.01, waited=0.005), True, 1, False),  # Words alone.
        (Timing(1, 0.7, waited=0.65), False, 1, False),  # A pause, but not the timeout.
        (Timing(1, 1.5, waited=1.4, cpu=1.4), False, 1, False),  # Work, not waiting.
        (Timing(1, 1.5, waited=1.4, starved=1.4, starved_since_end=1.4), True, 1, False),
        (Timing(1, 3, waited=0.9, starved=2), True, 1, True),  # Starved only before the end.
        (Timing(1, 1.0, waited=0.01), True, 9, True),  # Reconnected until the timeout.
    ],
)
def test_waiting_out_a_timeout(timing, says_so, requests, hung):
    assert waited_out(timing, says_so=says_so, read_timeout=True, requests=requests) is hung


def test_a_timeout_before_the_streams_end_is_not_the_sdks_doing():
    assert timed_out_too_soon(Timing(1, 1.1, waited=0), says_so=True, waited=False)
    assert not timed_out_too_soon(Timing(1, 1.1, waited=1), says_so=True, waited=True)
    assert not timed_out_too_soon(Timing(1, 0.1, waited=0), says_so=True, waited=False)


def test_ports_leave_messages_but_numbers_stay_in_content():
    scrub = Scrubber(40123, {"/cache/env": "<env>"})
    message = "port=40123 from ('127.0.0.1', 51000) in /cache/env/x.py at 0x7f00deadbeef, 140123"
    assert scrub.message(message) == (
        "port=<port> from ('127.0.0.1', <port>) in <env>/x.py at 0x<address>, 140123"
    )
    assert scrub.data("[40123]") == "[40123]"
