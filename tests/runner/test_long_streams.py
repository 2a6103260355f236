"""Answers of real length: values that grow, and sampled cuts."""

import pytest

import diffcut
from support.kit import only, verdicts


def probe_on(kit, events, each="", then="", **options):
    """It shows a list that grows by an object for each item."""
    (kit.folder / "long.jsonl").write_text('{"text": "a"}\n' * events + '{"end": true}\n')
    body = kit.either(
        f"""
        items = []
        for text in toy.stream(cut.url, cut.timeout, "silent"):
            items.append({{"text": text, "n": len(items)}})
            {each}
            cut.deliver(text)
            cut.content(items)
        {then}
        return len(items) == {events}
        """,
        f"""
        const items = [];
        for await (const text of toy.stream(cut.url, cut.timeout, "silent")) {{
          items.push({{ text, n: items.length }});
          {each}
          cut.deliver(text);
          cut.content(items);
        }}
        {then}
        return items.length === {events};
        """,
    )
    return kit.probe(body=body, keys='streams = ["long.jsonl"]', **options)


def test_a_list_may_grow_on_each_of_three_thousand_events(kit):
    [row] = kit.sweep(probe_on(kit, 3_000), only="clean/3001").rows
    assert row.build.verdict == "intact"
    assert row.build.content == [{"text": "a", "n": n} for n in range(3_000)]


@pytest.mark.parametrize("dies", [False, True])
def test_an_early_item_that_is_edited_in_place_is_not_missed(kit, dies):
    edit = 'items[0]["text"] = "edited"'
    each = kit.either(f"if len(items) == 30: {edit}", f"if (items.length === 30) {edit};")
    die = kit.either("__import__('os')._exit(3)", "process.exit(3);")
    # If it dies, only that cut makes the edit, so that the control gives no warning of it.
    then = kit.either(
        f"if len(items) == 35: {edit}; cut.content(items); {die}",
        f"if (items.length === 35) {{ {edit}; cut.content(items); {die} }}",
    )
    probe = probe_on(kit, 40, then=then) if dies else probe_on(kit, 40, each)
    [row] = kit.sweep(probe, only="clean/35").rows
    assert row.build.verdict == ("crashed" if dies else "reported")
    assert [item["text"] for item in row.build.content] == ["edited"] + ["a"] * 34


def test_content_is_what_it_was_at_the_last_call(kit):
    then = kit.either("items[0]['text'] = 'later'", "items[0].text = 'later';")
    [row] = kit.sweep(probe_on(kit, 40, then=then), only="clean/41").rows
    assert [item["text"] for item in row.build.content] == ["a"] * 40


@only("npm")
def test_a_character_may_arrive_in_halves(kit):
    then = r'cut.content("\ud83d"); cut.content("\ud83d\ude00"); cut.content({ a: 1, b: undefined }); cut.content({ a: "\ud83d" }); cut.content({ a: "\ud83d\ude00" });'
    assert kit.sweep(kit.probe(then=then), only="clean/4").rows[0].build.content == {"a": "😀"}


@only("pypi")
def test_sample_finds_the_cut_at_which_a_fault_begins(kit):
    probe = probe_on(kit, 500, then="if 317 <= len(items) < 500: cut.violate('from here on')")
    first, second = (kit.sweep(probe, sample=True, endings="clean") for _ in range(2))
    at = {row.k: row.build.verdict for row in first.rows}
    assert (at[316], at[317], first.exit_code) == ("reported", "violated", 1)
    assert (verdicts(first), [row.k for row in second.rows]) == (verdicts(second), [*at])
    assert len(at) < 25
    assert f"{502 - len(at)} more cuts, as this run took a sample" in diffcut.render(first)
    with pytest.raises(diffcut.UsageError, match="--sample and --shard"):
        kit.sweep(probe, sample=True, shard="1/2")
