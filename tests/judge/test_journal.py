"""The workers' edits, and the host's reading of them."""

import copy
import json
import runpy

from hypothesis import given
from hypothesis import strategies as st

from diffcut._judge.journal import Journal, Values
from diffcut._judge.observation import Scrubber
from diffcut._system.files import ENVS

WORKER = runpy.run_path(str(ENVS / "python_worker.py"))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("aé😀\n\t", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab,", max_size=1), inner),
    max_leaves=8,
)


def read(lines, values=None):
    data = "".join(f"{line}\n" for line in lines).encode()
    return Journal(data, Scrubber(1, {})).observation(values or Values())


def test_cuts_that_saw_the_same_share_one_copy():
    values, edits = Values(), ['content =\t[]\t["long text"]', 'content +\t[0]\t", and more"']
    seen = [
        read([*(f"deliver {item}" for item in items), *edits], values)
        for items in (['{"a":1}'], ['{"a":1}'], ['{"a":1}', "2"])
    ]
    assert seen[0].content == ["long text, and more"]
    assert seen[0].content is seen[2].content
    assert seen[0].delivered is seen[1].delivered
    assert seen[0].delivered[0] is seen[2].delivered[0]
    assert read(edits[:1], values).content == ["long text"]


def test_a_line_that_a_kill_cut_short_is_left_out():
    journal = Journal(b'deliver "a"\ndeliver "b', Scrubber(1, {}))
    assert journal.observation(Values()).delivered == ["a"]


@given(st.lists(JSON, min_size=1, max_size=6))
def test_after_every_call_the_edits_give_the_value(values):
    edits, lines, shared = WORKER["Edits"](WORKER["to_json"]), [], Values()
    for value in values:
        lines += [f"content {edit}" for edit in edits.to(copy.deepcopy(value), exact=True)]
        assert json.dumps(read(lines, shared).content) == json.dumps(value)


def test_a_growing_value_costs_what_was_added():
    encoded = []
    edits = WORKER["Edits"](lambda value: encoded.append(json.dumps(value)) or encoded[-1])
    items, sent = [], 0
    for number in range(2_000):
        items.append({"n": number})
        sent += sum(map(len, edits.to({"items": items, "text": "x" * number}, exact=False)))
    assert sum(map(len, encoded)) + sent < 100 * len(items)
