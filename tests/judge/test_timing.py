import pytest

from diffcut._judge.observation import Scrubber
from diffcut._judge.timing import Timing, timed_out_too_soon, waited_out


@pytest.mark.parametrize(
    ("timing", "is_timeout", "requests", "hung"),
    [
        (Timing(1, 1.02, waited=0.98), True, 1, True),
        (Timing(1, 1.02, waited=0.98), False, 1, True),
        (Timing(1, 0.01, waited=0.005), True, 1, False),  # A name alone.
        (Timing(1, 0.7, waited=0.65), False, 1, False),  # A pause, but not the timeout.
        (Timing(1, 1.5, waited=1.4, cpu=1.4), False, 1, False),  # Work, not waiting.
        (Timing(1, 1.5, waited=1.4, starved=1.4, starved_since_end=1.4), True, 1, False),
        (Timing(1, 3, waited=0.9, starved=2), True, 1, True),  # Starved only before the end.
        (Timing(1, 1.0, waited=0.01), True, 9, True),  # Reconnected until the timeout.
        (Timing(1, 1.0, waited=0.01, starved=0.6), False, 9, True),  # Whatever its error says.
        (Timing(2, 0.27, waited=0.25), True, 1, False),  # A short grace, then a TimeoutError.
    ],
)
def test_waiting_out_a_timeout(timing, is_timeout, requests, hung):
    facts = {"raised": True, "is_timeout": is_timeout, "requests": requests}
    assert waited_out(timing, read_timeout=True, **facts) is hung


def test_a_probe_with_a_limit_of_its_own_still_sees_a_hang():
    facts = {"raised": True, "is_timeout": True, "read_timeout": False, "requests": 1}
    assert waited_out(Timing(2, 1.02, waited=1), **facts)
    assert not waited_out(Timing(2, 0.27, waited=0.25), **facts)


def test_a_timeout_before_the_streams_end_is_not_the_sdks_doing():
    assert timed_out_too_soon(Timing(1, 1.1, waited=0), is_timeout=True, waited=False)
    assert not timed_out_too_soon(Timing(1, 1.1, waited=1), is_timeout=True, waited=True)
    assert not timed_out_too_soon(Timing(1, 0.1, waited=0), is_timeout=True, waited=False)


def test_ports_leave_messages_but_numbers_stay_in_content():
    scrub = Scrubber(40123, {"/cache/env": "<env>"})
    message = "port=40123 from ('127.0.0.1', 51000) in /cache/env/x.py at 0x7f00deadbeef, 140123"
    assert scrub.message(message) == (
        "port=<port> from ('127.0.0.1', <port>) in <env>/x.py at 0x<address>, 140123"
    )
    assert scrub.data(b"[40123]") == b"[40123]"
