from itertools import combinations

import pytest

from diffcut._builds.pypi.versions import SCHEME, accepts
from diffcut._common.errors import UsageError

ASCENDING = ["0.9", "1.0.dev1", "1.0a1", "1.0rc1", "1.0", "1.0.post1", "1.9", "1.10", "1!0.1"]


def test_order():
    for lower, higher in combinations(ASCENDING, 2):
        assert SCHEME.compare(lower, higher) < 0 < SCHEME.compare(higher, lower)


def test_a_local_suffix_is_no_evidence_of_order():
    assert SCHEME.compare("2.0.0+abc", "2.0.0") == 0
    assert not SCHEME.identical("2.0.0+abc", "2.0.0")
    assert SCHEME.identical("2.0", "2.0.0")


def test_placeholders():
    untagged = ["0.0.0", "0+untagged.1", "0.0.1.dev1+57394b0", "0.1.dev3", "0.0.0.post2.dev0"]
    real = ["0.0.1", "0.1.0", "2.0.1.dev21", "0.1.1.dev1"]
    assert list(filter(SCHEME.is_placeholder, untagged + real)) == untagged


def test_lines():
    assert [it for it in ("1.30.0", "1.31rc1", "2.0a1", "2.0") if SCHEME.within(it, "<2")] == [
        "1.30.0",
        "1.31rc1",
    ]


@pytest.mark.parametrize("line", ["", "two", "1.x", "^1"])
def test_what_is_no_line(line):
    with pytest.raises(UsageError, match="not a range"):
        SCHEME.within("1.0", line)


def test_names():
    assert SCHEME.normalise("HTTPX_sse") == "httpx-sse"
    assert SCHEME.named_by("Open.AI[aiohttp]>=1; python_version>'3'") == "open-ai"
    with pytest.raises(UsageError, match="not the name"):
        SCHEME.normalise("../mcp")


@pytest.mark.parametrize("text", ["", "httpx@0.27", "-e .", "a @ http://b/c\n--no-deps", "a=1"])
def test_what_is_no_requirement(text):
    with pytest.raises(UsageError, match="not a Python requirement"):
        SCHEME.named_by(text)


def test_requires_python_is_read_as_pip_reads_it():
    assert accepts(">=3.14", "3.14.0rc1")
    assert accepts(">=3.6.*", "3.11.0")
    assert not accepts(">=3.8,<3.11", "3.11.0")
