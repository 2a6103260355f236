"""Which failures on the baseline say nothing of the old code."""

import pytest

from diffcut._judge.new_names import Edited, Sources

PYTHON = '''\
from sdk import Client, Fresh, OldError


def make():
    return Client(max_size=1)


@pytest.fixture
def limited():
    return make()


def test_through_a_fixture(limited):
    assert limited.read() == 1


@pytest.mark.parametrize(
    "n",
    [1],
)
def test_on_the_wire(n):
    body = """
max_size=1, a.max_size
"""  # a.max_size
    max_size = {"max_size": 1}
    with pytest.raises(OldError):
        Client().read(body, max_size).usage


class TestState:
    def test_imported(self):
        assert isinstance(Client().read(), Fresh)

    def test_private(self):
        assert Client()._buffer == []
        assert Client()._read() == 1
'''
JAVASCRIPT = """\
import { parse, FreshError } from "../src";

describe("parse", () => {
  it("takes a limit", () => {
    const parser = parse({
      maxSize: 1,
    });
  });
  it("doesn't lose data", () => {
    const parser = parse(`{ maxSize: 1 }`);
    expect(parser.data).toBe("a.maxSize");
  });
  it.each([
    { maxSize: 1 },
  ])("copes with %s", (options) => {
    parse(options);
  });
  it("throws", () => {
    expect(() => parse()).toThrow(FreshError);
  });
});
"""
FILES = {"test_a.py": PYTHON, "a.test.ts": JAVASCRIPT}
NEW = {"max_size", "maxSize", "Fresh", "FreshError"}


@pytest.mark.parametrize(
    ("name", "failure", "needs"),
    [
        ("test_through_a_fixture", "assert 2 == 1", True),
        ("test_on_the_wire[1]", "DID NOT RAISE", False),
        ("test_on_the_wire[1]", "'NoneType' object has no attribute 'usage'", False),
        ("test_on_the_wire[1]", "'Event' object has no attribute 'index'", False),
        ("test_on_the_wire[1]", "'Message' object has no attribute 'usage'", True),
        ("test_on_the_wire[1]", "Client.read() takes 2 positional arguments but 3 were", True),
        ("test_on_the_wire[1]", "cannot import name 'Fresh'", False),
        ("TestState::test_imported", "assert False", True),
        ("TestState::test_private", "test_a.py:35: in test_private", True),
        ("TestState::test_private", "test_a.py:36: in test_private", False),
        ("takes a limit", "expected 1 to be 2", True),
        ("doesn't lose data", "expected 1 to be 2", False),
        ("doesn't lose data", "TypeError: (0 , _src.parse) is not a function", True),
        ("doesn't lose data", "Cannot read properties of undefined (reading 'data')", False),
        ("copes with a limit", "expected 1 to be 2", True),
        ("throws", "expected it to throw", True),
        ("has a title that is made at run time", "expected 1 to be 2", True),
    ],
)
def test_a_failure_needs_the_new_code_only_if_that_very_test_uses_it(name, failure, needs):
    file = "test_a.py" if "test_" in name else "a.test.ts"
    sources = Sources([Edited(path, "", text) for path, text in FILES.items()], NEW)
    assert sources.needs_new_code(file, name, failure, has_failed=True) == needs


@pytest.mark.parametrize(
    ("file", "old", "new", "names"),
    [
        ("test_a.py", "[2]", "[1]", ["test_on_the_wire[1]", "test_through_a_fixture"]),
        ("test_a.py", "== [0]", "== []", ["TestState::test_private", "TestState::test_imported"]),
        ("a.test.ts", "parser.text", "parser.data", ["doesn't lose data", "takes a limit"]),
    ],
)
def test_only_the_edited_test_is_new(file, old, new, names):
    sources = Sources([Edited(file, FILES[file].replace(new, old), FILES[file])], ())
    assert [sources.is_new(file, name) for name in names] == [True, False]


@pytest.mark.parametrize(
    ("before", "added", "needs"),
    [
        ("'old words'", "'new words here'", True),
        ("'old words'", "'other'", False),
        (None, "'new words'", False),
    ],
)
def test_an_old_test_that_only_expects_a_new_wording_shows_no_fix(before, added, needs):
    text = "it('throws', () => {\n  expect(parse).toThrow(%s);\n});\n"
    sources = Sources(
        [Edited("a.js", text % before if before else "", text % "'new words'")], (), added
    )
    assert sources.needs_new_code("a.js", "throws", "", has_failed=True) == needs
