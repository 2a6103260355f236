import json
import os
import re
import unicodedata
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from diffcut._common.errors import UsageError
from diffcut._common.limits import NESTING
from diffcut._judge.results import Result
from diffcut._model import records as records
from diffcut._model.observed import Raised
from diffcut._model.place import Place
from diffcut._model.records import Build, Control, Flip, Outcome, Package, Row, Search, Sent
from diffcut._results import saved
from diffcut._results.resultfile import decode, encode

DOC = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
MINIMAL = re.search(r"```json\n(.*?)```", DOC, re.S)[1]

HUNG = Outcome(
    "hung",
    settled={"stop": "end"},
    error=Raised("Timeout", "waited", 7),
    delivered=[{"n": 1}, "é😀"],
    content="some text",
    notes={"fired": True},
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def comparison(*outcomes, **fields):
    rows = [
        Row("call", "as-recorded", "events", "clean", k, 99, None, one, one, change="unchanged")
        for k, one in enumerate(outcomes)
    ]
    package, builds = Package("pypi", "sdk", "2.0"), (Build("1.0"), Build("2.0"))
    return Result(package=package, baseline=builds[0], candidate=builds[1], rows=rows, **fields)


FULL = comparison(
    HUNG,
    Outcome("intact"),
    release=Build("3.0"),
    streams=(Sent("call", "bom", "text/event-stream", b"\xff\x00data", (3, 6)),),
    controls=(Control("call", HUNG, HUNG),),
    search=Search(3, ("1.0", "2.0")),
    flips=[Flip("1.0", "1.5", comparison(HUNG, HUNG).rows), Flip("1.5", "2.0")],
)
SWEEP = Result(
    package=FULL.package,
    build=Build("2.0"),
    rows=[Row("call", "lf", "bytes", "drop", 1, 2, "event 1", build=HUNG, place=Place("in", 1))],
)


def written(result):
    return b"".join(encode(result))


def refusal(data):
    with pytest.raises(UsageError) as caught:
        decode(data.encode() if isinstance(data, str) else data, "r.json")
    assert caught.value.message.startswith("r.json ")
    return str(caught.value)


def places(value):
    """Every container in a document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("result", [FULL, SWEEP, comparison(), comparison(flips=[])])
def test_every_kind_of_result_comes_back(result):
    assert decode(written(result), "r.json") == result


@given(st.lists(st.tuples(VALUES, st.lists(VALUES, max_size=2)), max_size=4))
def test_any_observation_comes_back_exactly(pairs):
    result = comparison(*(Outcome("intact", content=c, delivered=d) for c, d in pairs))
    data = written(result)
    assert repr(decode(data, "r.json").rows) == repr(result.rows)
    assert [row["baseline"]["content"] for row in json.loads(data)["rows"]] == [c for c, _ in pairs]


def test_the_file_has_a_row_a_line_and_no_absent_keys():
    pieces = list(encode(comparison(*[HUNG] * 50)))
    text = b"".join(pieces).decode()
    assert sum(line.startswith('    {"stream": "call"') for line in text.splitlines()) == 50
    assert max(map(len, pieces)) < 1500
    assert None not in json.loads(text).values()
    assert "é😀" in text


def test_the_file_is_safe_on_a_terminal():
    controls = "".join(map(chr, range(0xA0))) + "\u061c\u200e\u200f\u2028\u2029\u202a\u202e\u2066"
    result = comparison(Outcome("intact", content="\x7f"), cautions=(controls, "\\\x9b"))
    text = written(result).decode().replace("\n", "")
    assert not {unicodedata.category(letter) for letter in text} & {"Cc", "Cf", "Zl", "Zp"}
    assert decode(text.encode(), "r.json") == result


def test_text_that_is_not_unicode_does_not_cost_the_file():
    result = comparison(Outcome("intact", content="half \ud83d"), command="caf\udce9")
    again = decode(written(result), "r.json")
    assert (again.command, again.rows[0].baseline.content) == ("caf\ufffd", "half \ufffd")


def test_equal_values_are_one_object():
    result = decode(written(FULL), "r.json")
    outcomes = [result.rows[0].candidate, result.flips[0].rows[1].baseline]
    for field in ("settled", "error", "delivered", "content", "notes"):
        first = getattr(result.controls[0].baseline, field)
        assert all(getattr(outcome, field) is first for outcome in outcomes)


def test_values_that_only_python_calls_equal_stay_apart():
    error = Raised("E")
    values = [True, 1, 1.0, [True], [1], msgspec.to_builtins(error)]
    result = comparison(*(Outcome("intact", content=value, error=error) for value in values))
    assert repr(decode(written(result), "r.json").rows) == repr(result.rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows_opens(encoding):
    text = "\ufeff" + written(FULL).decode().replace("\n", "\r\n")
    assert decode(text.encode(encoding), "r.json") == FULL


def test_the_documented_minimum_opens_whatever_is_added():
    result = decode(MINIMAL.encode(), "r.json")
    assert [row.change for row in result.rows] == ["fixed"]
    extended = MINIMAL.replace('{"', '{"later": [{"a": 1}], "').replace("{\n", '{"more": 1,')
    assert decode(extended.encode(), "r.json") == result


def test_every_field_is_documented():
    kinds = [kind for kind in vars(records).values() if isinstance(kind, type(Result))]
    fields = {field for kind in kinds for field in kind.__struct_fields__}
    assert len(fields) > 50
    assert {field for field in fields if f"`{field}`" not in DOC} == set()


def test_a_later_schema_asks_for_an_upgrade():
    assert "Upgrade diffcut" in refusal('{"rows": "all new", "schema": 3}')


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"[]", "expected `object`, got `array`"),
        (b"**Fixed**", "JSON is malformed"),
        (b'{"schema": 1, "rows": [', "it ends too early"),
        (b'{"schema": 1, "command": "\xe9"}', "UTF-8"),
        (b"\xff\xfe{", "neither UTF-8 nor UTF-16"),
        (b'{"name": "sdk"}', "no `schema` key"),
        (b'{"schema": "1"}', "at `$.schema`"),
        (b'{"schema": 0}', "`$.schema` must be"),
        (b'{"schema": 1}', "missing required field `package`"),
    ],
)
def test_what_is_no_result_file(data, cause):
    assert cause in refusal(data)


@pytest.mark.parametrize(
    ("result", "old", "new", "cause"),
    [
        (FULL, '"version": "1.0"', '"version": 1.0', "at `$.baseline.version`"),
        (FULL, '"intact"', '"fine\\u001b"', "'fine\\x1b', at `$.rows[1].baseline.verdict`"),
        (FULL, '"before": "1.5"', '"before": null', "at `$.flips[1].before`"),
        (FULL, '"k": 1', '"k": -1', "at `$.flips[0].rows[1].k`"),
        (FULL, '"k": 1', '"k": 0', "`$.flips[0].rows[1]` is the same cut as an earlier row"),
        (FULL, ', "change": "unchanged"', "", "has no `change`"),
        (FULL, '"shard": null', '"shard": [3, 2]', "`$.plan.shard` must be"),
        (FULL, '"candidate": {"version', '"other": {"version', "or `build` alone"),
        (SWEEP, '"k": 1', '"k": 3', "`$.rows[0].k` is greater"),
        (SWEEP, '"k": 1', '"k": 1, "change": "fixed"', "has one build but also a `change`"),
        (
            SWEEP,
            '"build": {"verdict',
            '"baseline": {"verdict',
            "`$.rows[0]` has baseline, but the result has build",
        ),
        (
            replace(FULL, flips=None),
            "",
            "",
            "has baseline and candidate, but the result has baseline and candidate and release",
        ),
    ],
)
def test_a_fault_is_named_by_its_key(result, old, new, cause):
    assert cause in refusal(written(result).decode().replace(old, new))


def test_nesting_has_a_limit():
    def nested(depth):
        inner = "[" * depth + "]" * depth
        return written(SWEEP).decode().replace('{"n": 1}', f"{inner}, [], []")

    assert decode(nested(NESTING).encode(), "r.json").rows
    assert "`$.rows[0].build.delivered` is nested more than" in refusal(nested(NESTING + 1))
    assert "nested more than" in refusal(nested(200_000))


def opens_or_is_refused(data):
    try:
        result = decode(data, "r.json")
    except UsageError as error:
        assert error.message.isprintable()
    else:
        assert decode(written(result), "r.json") == result


@given(st.data())
def test_any_value_in_any_place(data):
    document = json.loads(written(data.draw(st.sampled_from([FULL, SWEEP]))))
    holder, key = data.draw(st.sampled_from(list(places(document))))
    if data.draw(st.booleans()):
        holder[key] = data.draw(VALUES)
    else:
        del holder[key]
    opens_or_is_refused(json.dumps(document).encode())


@given(st.integers(0, len(written(FULL))), st.integers(0, 4), st.binary(max_size=4))
def test_any_damage_to_the_bytes(at, dropped, added):
    opens_or_is_refused(written(FULL)[:at] + added + written(FULL)[at + dropped :])


def test_a_saved_file_reads_back(tmp_path):
    path = tmp_path / "r.json"
    saved.check_writable(path)
    assert list(tmp_path.iterdir()) == []
    saved.save(FULL, path)
    saved.check_writable(path)
    assert list(tmp_path.iterdir()) == [path]
    assert saved.load([path, path]) == [saved.read(path), FULL]


def test_a_shard_is_read_as_it_is_but_not_loaded_alone(tmp_path):
    shard = replace(SWEEP, plan=records.PlanInfo(2, "d", (1, 2)))
    saved.save(shard, tmp_path / "r.json")
    assert saved.read(tmp_path / "r.json") == shard
    with pytest.raises(UsageError, match="2/2 is missing"):
        saved.load([tmp_path / "r.json"])


@pytest.mark.parametrize("name", [".", "absent/r.json", "file/r.json", "loop/r.json", "x" * 300])
def test_a_path_that_cannot_be_written_is_refused_before_and_after(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="Cannot write"):
        saved.check_writable(tmp_path / name)
    with pytest.raises(UsageError, match="Cannot write"):
        saved.save(FULL, tmp_path / name)
    with pytest.raises(UsageError, match="Cannot read"):
        saved.read(tmp_path / name)


def test_a_pipe_is_writable_before_it_has_a_reader(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    saved.check_writable(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
