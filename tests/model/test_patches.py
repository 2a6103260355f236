"""The short form of a saved file: it loses nothing, stays small, and cannot be made to explode."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import diffcut
from diffcut._common.values import identical
from diffcut._model.records import Control, Outcome
from diffcut._results.patches import Patcher, diff
from support.results import comparison, row

_TEXT = st.lists(st.sampled_from(["The ferry leaves at nine. ", "é", "a" * 30]), max_size=4).map(
    "".join
)
_JSON = st.recursive(
    st.none() | st.sampled_from([0, 1, 1.0, True]) | _TEXT | st.just("x" * 500),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "new", "keys"]), inner)
    ),
    max_leaves=12,
)


@given(_JSON, _JSON)
def test_a_patch_gives_the_very_value(base, value):
    for wanted in (value, [base, value], [*base, value, *base] if isinstance(base, list) else base):
        patch = json.loads(json.dumps(diff(base, wanted)))
        assert identical(Patcher().apply(base, patch), wanted)


def long_run(events, item):
    words = [f"word {n} " for n in range(events)]
    texts = ["".join(words[:k]) for k in range(events + 1)]
    items = [item(word, text) for word, text in zip(words, texts[1:], strict=True)]
    whole = Outcome("intact", delivered=items, content=[texts[-1]], result={"text": texts[-1]})
    cuts = (
        replace(whole, delivered=items[:k] * 2, content=[texts[k] * 2], result={"text": texts[k]})
        for k in range(events)
    )
    rows = [
        row(k, events, baseline=it, candidate=it, change="unchanged") for k, it in enumerate(cuts)
    ]
    return comparison(rows, controls=(Control("call", whole, whole),))


@pytest.mark.parametrize(
    "item", [lambda word, _: {"delta": word}, lambda word, text: {"delta": word, "snapshot": text}]
)
def test_a_file_grows_in_line_with_its_stream(tmp_path, item):
    sizes = []
    for events in (150, 600):
        diffcut.save(result := long_run(events, item), path := tmp_path / "long.json")
        assert diffcut.load(path) == result
        sizes.append(path.stat().st_size)
    assert sizes[1] < 4.5 * sizes[0]


def opened(tmp_path, *patches):
    data = json.loads(diffcut.render(long_run(len(patches), lambda word, _: word * 1000), "json"))
    for each, patch in zip(data["rows"], patches, strict=True):
        each["baseline"]["from_previous"] = {"delivered": patch}
    (tmp_path / "r.json").write_text(json.dumps(data))
    return diffcut.load(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("patches", "cause"),
    [
        ([{"items": [[0, 5]]}], "does not fit its base"),
        ([{"items": [{"back": 1, "patch": True}]}], "does not fit its base"),
        (["text"], "does not fit its base"),
        ([{"new": "text"}], "gives `delivered` a value of the wrong type"),
        ([{"new": json.loads("[" * 110 + "]" * 110)}], "is nested more than 100 levels deep"),
        ([{"new": ["x" * 9999]}, *({"items": [[0, 9**n]] * 9} for n in range(9))], "too large"),
    ],
)
def test_a_bad_patch_is_refused_with_its_place(tmp_path, patches, cause):
    with pytest.raises(diffcut.UsageError, match=rf"a patch in `\$.rows\[\d\].baseline` .*{cause}"):
        opened(tmp_path, *patches)
