"""What the page says of the chosen cut."""

import shlex

import pytest
from msgspec.structs import replace

from diffcut._commands.cli.arguments import parse
from diffcut._model.records import Control, Flip, Outcome, ProbeInfo
from diffcut._report.formats import texts
from diffcut._report.formats.html import html
from support.results import (
    HUNG,
    INTACT,
    REPORTED,
    SILENT,
    changed,
    comparison,
    patch_that_fixes,
    row,
    sent,
    sweep,
)

CONTENT = "Content shown to the caller"


def observed(browser):
    """By field, who has which value, with « and » around what is marked."""
    return browser.evaluate(
        """Object.fromEntries([...document.querySelectorAll(".field")].map((field) => [
          field.firstChild.textContent,
          Object.fromEntries([...field.querySelectorAll(".value")].map((value) => [
            value.querySelector(".label")?.textContent ?? "",
            [...value.lastChild.childNodes]
              .map((node) => node.tagName === "MARK" ? `«${node.textContent}»` : node.textContent)
              .join(""),
          ])),
        ]))"""
    )


def with_contents(before, after):
    sides = {
        "baseline": replace(INTACT, content=before),
        "candidate": replace(INTACT, content=after),
    }
    return html([comparison([changed("changed", 0, **sides)])])


def test_a_click_shows_the_bytes_and_both_observations(browser):
    browser.open(html([patch_that_fixes()]))
    browser.click(".strip .stack", 2)
    assert browser.texts(".inspector h3") == [
        "After 2 of 4 events, the server closes the response early"
    ]
    assert browser.texts(".sent") == [': hi\\n\n\\n\ndata: {"é":1}\\n\n\\n\n']
    assert observed(browser)["Exception"] == {
        "before": "SdkError [«REQUEST_TIMEOUT]: timed out»",
        "after": "SdkError [«CONNECTION_CLOSED]: closed»",
    }
    assert observed(browser)["Requests for the stream"] == {"before and after": "1"}


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ("Hello world", "Hello", ['"Hello« world»"', '"Hello«»"']),
        ("a 🌍 b", "a 🌎 b", ['"a «🌍» b"', '"a «🌎» b"']),
        ([11, 12, 13, 14], [12, 13], ["[«11»,\n 12,\n 13,\n «14»]", "[«»12,\n 13«»]"]),
        ([1, {"a": 2}], [1, {"a": 3}], ['[1,\n {"a":«2»}]', '[1,\n {"a":«3»}]']),
        ([], [1], ["[«»]", "[«1»]"]),
    ],
)
def test_the_difference_is_marked(browser, before, after, marked):
    browser.open(with_contents(before, after))
    assert [*observed(browser)[CONTENT].values()] == marked


def test_a_difference_deep_in_a_long_value_is_scrolled_to(browser):
    browser.open(with_contents(*(f"{'é🌍 ' * 9000}{word}{' x' * 9000}" for word in ("old", "new"))))
    browser.scroll_to(".differs")
    assert browser.texts(".value mark") == ["old", "new"]
    assert browser.is_in_sight(".value mark", 0)
    assert browser.is_in_sight(".value mark", 1)


def test_values_that_had_to_be_clipped_differ_but_get_no_false_mark(browser, monkeypatch):
    monkeypatch.setattr(texts, "_LONG", 50)
    browser.open(with_contents(*(f"{'x' * 900}{n}{'x' * 900}" for n in (1, 2))))
    assert [*observed(browser)[CONTENT]] == ["before", "after"]
    assert browser.texts(".value mark") == []


def test_a_growing_answer_is_written_once_and_read_back_whole(browser):
    words = [f"\u202e🌍 word {n}. " for n in range(1000)]
    rows = [row(k, 1000, build=replace(INTACT, content="".join(words[:k]))) for k in range(1000)]
    page = html([sweep(rows)])
    assert len(page) < 300_000
    browser.open(page, fragment="#cut=call/as-recorded/events/clean/150")
    whole = "".join(words[:150]).replace("\u202e", "\\u202e")
    assert observed(browser)[CONTENT] == {"": f'"{whole}"'}


def test_a_defect_on_both_sides_is_shown_once_beside_what_was_expected(browser):
    broken = replace(SILENT, verdict="broken")
    browser.open(
        html([comparison([changed("still-broken", 4, baseline=broken, candidate=broken)])])
    )
    assert observed(browser)[CONTENT] == {
        "before and after": '"Hello«»"',
        "expected": '"Hello« world»"',
    }
    assert browser.texts(".expected") == [
        "Expected: The SDK should give the stream's usual result, with no error."
    ]


def test_an_error_after_the_whole_answer_says_why_it_is_worse(browser):
    rows = [changed("regressed", 4, ending="drop", baseline=INTACT, candidate=REPORTED)]
    browser.open(html([comparison(rows)]))
    assert "The whole answer has arrived" in browser.texts(".expected")[0]


def test_an_unmeasured_run_shows_its_reason_and_is_not_said_to_lack_content(browser):
    browser.open(html([comparison([changed("unmeasured", 0)])]))
    assert observed(browser)["Why"] == {"after": "the probe never asked for the stream"}
    assert observed(browser)[CONTENT] == {"before": '"Hello world"'}


def test_each_build_is_held_to_its_own_whole_stream(browser):
    controls = (Control("call", INTACT, replace(INTACT, content="Hello there")),)
    rows = [changed("still-broken", 1, baseline=SILENT, candidate=SILENT)]
    browser.open(html([comparison(rows, controls=controls)]))
    assert [*observed(browser)[CONTENT].values()] == [
        '"Hello«»"',
        '"Hello« world»"',
        '"Hello« there»"',
    ]


def test_a_swallowed_error_is_not_offered_as_what_was_expected(browser):
    swallowed = replace(INTACT, verdict="swallowed")
    streams = (replace(sent("a"), fails=True),)
    result = sweep([row(1, 1, build=swallowed)], streams=streams)
    browser.open(html([replace(result, controls=(Control("call", build=swallowed),))]))
    assert observed(browser)[CONTENT] == {"": '"Hello world"'}
    assert "raise the server's error" in browser.texts(".expected")[0]


def test_a_defect_that_counts_as_unchanged_says_why_and_leads_to_the_whole_stream(browser):
    altered, broken = (replace(SILENT, verdict=verdict) for verdict in ("altered", "broken"))
    rows = [
        changed("unchanged", 1, 2, spelling="bom", baseline=altered, candidate=altered),
        changed("still-broken", 2, 2, spelling="bom", baseline=broken, candidate=broken),
    ]
    browser.open(html([comparison(rows, streams=(sent("a", "b", spelling="bom"),))]))
    assert browser.texts(".strip .stack") == ["AA↳1", "BB✕2"]
    browser.click(".strip .stack", 0)
    assert browser.texts(".repeats") == ["This cut only repeats a failure of the whole stream."]
    assert "not counted" in browser.texts(".inspector .verdicts")[0]
    browser.click(".repeats a")
    assert browser.texts(".link code") == ["call/bom/events/clean/2"]


def test_a_cost_is_shown_only_where_it_differs_by_more_than_chance(browser):
    sides = {
        "baseline": replace(INTACT, connections=1),
        "candidate": replace(INTACT, connections=3),
    }
    rows = [
        changed("changed", 0, costs=("connections",), **sides),
        changed("unchanged", 1, **sides),
    ]
    browser.open(html([comparison(rows)]))
    assert observed(browser)["Connections opened"] == {"before": "«1»", "after": "«3»"}
    browser.click(".strip .stack", 1)
    assert "Connections opened" not in observed(browser)


def test_half_a_character_is_shown_as_bytes(browser):
    browser.open(html([sweep([row(5, 6, cuts="bytes", build=SILENT)], streams=(sent("é\r€"),))]))
    assert browser.texts(".sent") == ["é\\r\n\\xe2\\x82"]
    assert browser.texts(".unsent") == ["\\xac"]


def test_under_abort_the_whole_stream_is_on_offer(browser):
    rows = [row(1, 9, ending="abort", build=INTACT)]
    browser.open(html([sweep(rows, streams=(sent("a", "b"),))]))
    assert browser.texts(".wire") == ["ab"]


def test_an_error_event_follows_the_last_whole_event(browser):
    stream = replace(sent("data: a\n\n", "data: ", "b\n\n"), error_event=b"oops")
    browser.open(html([sweep([row(2, 3, ending="error", build=HUNG)], streams=(stream,))]))
    assert browser.texts(".sent, .added") == ["data: a\\n\n\\n\n", "oops"]


def test_a_placeholder_is_not_shown_as_the_bytes_sent(browser):
    stream = sent('{"id":"{{request.json.id}}","to":"{{request.path}}/x"}')
    browser.open(html([sweep([row(40, 54, cuts="bytes", build=HUNG)], streams=(stream,))]))
    assert browser.texts(".sent") == ['{"id":‹request.json.id›,"to":"‹part of request.path›']
    assert browser.texts(".unsent") == ['‹part of request.path›/x"}']
    assert "is a placeholder, and not the bytes sent" in browser.texts(".wire + .hint")[0]


def test_the_copied_command_runs_the_chosen_cut_alone(browser):
    command = "diffcut compare p.py --candidate . --shard 1/2 --line '<2' --expect-fix --sample"
    rows = [changed("fixed", k, 20, stream="it's 0; $HOME") for k in (0, 10)]
    browser.open(html([comparison(rows, command=command)]))
    browser.evaluate(
        "void (navigator.clipboard.writeText = async (text) => (window.copied = text))"
    )
    browser.press("ArrowRight")
    browser.click(".command button")
    assert shlex.split(browser.evaluate("copied")) == [
        *["diffcut", "compare", "p.py", "--candidate", ".", "--line", "<2"],
        *["--only", "it's 0; $HOME/as-recorded/events/clean/10"],
    ]


def test_a_bisection_offers_the_comparison_of_each_map_s_two_releases(browser):
    result = comparison(
        [changed("fixed", 0, stream="-x")],
        flips=[Flip("2.5.1", "2.5.2", [changed("fixed", 0, stream="-x")])],
        command="diffcut bisect example --from 2.5.0 --to 2.6.0 --timeout 2",
    )
    browser.open(html([result]))
    commands = [parse(shlex.split(text)[1:]) for text in browser.texts(".command pre")]
    assert [(each.baseline, each.candidate) for each in commands] == [
        ("2.5.1", "2.5.2"),
        ("2.5.0", "2.6.0"),
    ]
    assert {(each.allow_stale, each.timeout, each.only) for each in commands} == {
        (True, 2, "-x/as-recorded/events/clean/0")
    }


def test_sweeps_side_by_side_offer_the_command_of_each_that_has_the_cut(browser):
    sweeps = [
        sweep(
            [row(k, build=Outcome("intact")) for k in ks],
            probe=ProbeInfo(name),
            command=f"diffcut sweep {name}",
        )
        for name, ks in (("a", (0, 1)), ("b", (0,)))
    ]
    browser.open(html(sweeps))
    assert [text.split()[2] for text in browser.texts(".command pre")] == ["a", "b"]
    browser.click(".strip .stack", 1)
    assert [text.split()[2] for text in browser.texts(".command pre")] == ["a"]


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("diffcut sweep p; echo `id`", ["diffcut sweep 'p;' echo '`id`'"]),
        ("echo diffcut sweep p", []),
        ("diffcut sweep 'p\necho'", []),
        ("diffcut sweep 'p", []),
    ],
)
def test_a_result_file_cannot_slip_in_a_second_command(browser, command, offered):
    browser.open(html([sweep([row(0, build=HUNG)], command=command)]))
    assert [text.partition(" --only")[0] for text in browser.texts(".command pre")] == offered


def test_the_panel_starts_at_its_top_for_each_cut(browser):
    long = replace(SILENT, **dict.fromkeys(("content", "result", "settled"), "word\n" * 200))
    browser.open(html([comparison([changed("fixed", k, baseline=long) for k in (0, 1)])]))
    panel = "document.querySelector('.inspector')"
    assert browser.evaluate(f"{panel}.scrollTop = 50, {panel}.scrollTop") == 50
    browser.click(".strip .stack", 0)
    assert browser.evaluate(f"{panel}.scrollTop") == 0


def test_the_bytes_of_a_long_whole_stream_are_shown_where_its_spelling_differs(browser):
    texts = [f"data: event {n}\n\n" for n in range(200)]
    plain, marked = sent(*texts), sent(f"\ufeff{texts[0]}", *texts[1:], spelling="bom")
    rows = [changed("regressed", 200, 200, spelling="bom")]
    browser.open(html([comparison(rows, streams=(plain, marked))]))
    assert browser.evaluate("document.querySelector('.wire').scrollTop") == 0
    assert "event 0" in browser.texts(".wire")[0][:60]
