import pytest
from msgspec.structs import replace

from diffcut._model.result import Flip, Outcome, Package, ProbeInfo, Raised
from diffcut._report.formats.html import html
from diffcut._report.text import one_line
from support.results import (
    HOSTILE,
    INTACT,
    SIDES_OF,
    SILENT,
    changed,
    comparison,
    patch_that_fixes,
    row,
    sent,
    sweep,
)

CUTS = ".strip .stack:not(.titles)"


def chosen(browser):
    return browser.texts(".inspector code")[0]


def observed(browser):
    rows = "document.querySelectorAll('.inspector tr')"
    cells = browser.evaluate(f"[...{rows}].map((tr) => [...tr.cells].map((td) => td.textContent))")
    return {name: rest for name, *rest in cells}


def test_before_stands_above_after_and_reads_without_colour(browser):
    browser.open(html([patch_that_fixes()]))
    assert browser.texts("h1") == ["Fixed at 4 of 5 cuts, none regressed."]
    assert browser.texts(CUTS) == ["H!▲0", "H!▲1", "H!▲2", "H!▲3", "✓✓≠4"]
    assert browser.texts(".legend > :not(.hint)") == [
        "✓intact",
        "!reported",
        "Hhung",
        "▲fixed",
        "≠changed",
    ]
    assert not browser.complaints()


def test_a_click_shows_the_bytes_and_both_observations(browser):
    browser.open(html([patch_that_fixes()]))
    browser.click(CUTS, 2)
    assert chosen(browser) == "call/as-recorded/events/clean/2"
    assert browser.texts(".sent") == [': hi\\n\n\\n\ndata: {"é":1}\\n\n\\n\n']
    assert observed(browser)["error ≠"] == [
        "SdkError [REQUEST_TIMEOUT]: timed out",
        "SdkError [CONNECTION_CLOSED]: closed",
    ]
    assert observed(browser)["requests"] == ["1", "1"]


def test_the_keyboard_reaches_every_cut(browser):
    rows = [
        changed("fixed" if k < 3 else "unchanged", k, ending=ending)
        for ending in ("clean", "drop")
        for k in range(5)
    ]
    browser.open(html([comparison(rows)]))
    browser.press("Tab")
    for key, shift, place in [
        ("ArrowLeft", False, "clean/0"),
        ("ArrowRight", False, "clean/1"),
        ("ArrowRight", True, "clean/3"),
        ("ArrowDown", False, "drop/3"),
        ("End", False, "drop/4"),
        ("ArrowUp", False, "clean/4"),
        ("Home", False, "clean/0"),
    ]:
        browser.press(key, shift=shift)
        assert chosen(browser).endswith(place)
    spoken = browser.evaluate("document.activeElement.ariaValueText")
    assert spoken == "k=0: before hung, after reported, fixed"


def test_half_a_character_is_shown_as_bytes(browser):
    browser.open(html([sweep([row(5, 6, cuts="bytes", build=SILENT)], streams=(sent("é\r€"),))]))
    assert browser.texts(".sent") == ["é\\r\n\\xe2\\x82"]
    assert browser.texts(".unsent") == ["\\xac"]


def test_under_abort_the_whole_stream_is_on_offer(browser):
    browser.open(
        html([sweep([row(1, 9, ending="abort", build=INTACT)], streams=(sent("a", "b"),))])
    )
    assert browser.texts(".wire") == ["ab"]


def test_values_that_differ_only_where_they_are_clipped_are_marked(browser):
    before, after = (replace(INTACT, content=f"{'x' * 9000}{n}{'x' * 9000}") for n in (1, 2))
    browser.open(html([comparison([changed("changed", 0, baseline=before, candidate=after)])]))
    assert "characters left out" in observed(browser)["content ≠"][0]


def test_hostile_text_stays_text(browser):
    outcome = Outcome("violated", error=Raised("E", HOSTILE), content=HOSTILE, reason=HOSTILE)
    result = comparison(
        [changed("regressed", 1, 1, stream=HOSTILE, where=HOSTILE, candidate=outcome)],
        package=Package("npm", f"</title>{HOSTILE}", "1"),
        cautions=(HOSTILE,),
        command=HOSTILE,
        streams=(sent(HOSTILE, stream=HOSTILE),),
    )
    browser.open(html([result]))
    assert browser.texts(".alerts li") == [one_line(HOSTILE)]
    for text in (browser.texts(".sent")[0], observed(browser)["error ≠"][1]):
        assert "<img src=x onerror=alert(1)>" in text
        assert "\u202e" not in text
    assert browser.evaluate("document.title").startswith("diffcut: </title>")
    assert (len(browser.texts("script")), browser.texts("img, a")) == (2, [])
    assert len(browser.seen("Network.requestWillBeSent")) == 1
    assert not browser.complaints()


def test_the_policy_stops_any_other_script(browser):
    browser.open(html([patch_that_fixes()]) + "<script>document.title = 'ran'</script>")
    assert browser.evaluate("document.title") == "diffcut: example-sdk"
    assert "Content Security Policy" in str(browser.complaints())


@pytest.mark.slow
def test_one_regression_in_50_000_cuts_can_be_found(browser):
    rows = [
        changed("regressed" if k == 31_337 else "unchanged", k, 50_000, cuts="bytes")
        for k in range(50_000)
    ]
    page = html([comparison(rows)])
    assert len(page) < 2_000_000
    browser.open(page)
    assert chosen(browser).endswith("/31337")
    assert len(browser.texts(".strip .regressed")) == 1
    assert len(browser.texts("*")) < 1_000
    browser.click(".inspector .stack:not(.titles)", 0)
    assert chosen(browser).endswith("/31330")


def test_strips_are_drawn_as_they_come_into_view_with_the_gravest_first(browser):
    rows = [changed("unchanged", 0, stream=f"s{n}") for n in range(300)]
    browser.open(html([comparison([*rows, changed("regressed", 0, stream="last")])]))
    assert browser.texts(".strip h3")[0].startswith("last /")
    assert browser.texts(".strip:last-child .box") == []
    browser.evaluate("document.querySelector('.strip:last-child').scrollIntoView()")
    browser.settle()
    assert browser.texts(".strip:last-child .intact") == ["✓", "✓"]


@pytest.mark.parametrize(
    ("results", "lanes"),
    [
        ([sweep([row(9, build=SILENT)], streams=(sent("a"),))], ["outcome"]),
        ([sweep([row(k, build=SILENT)], probe=ProbeInfo(f"p{k}")) for k in (0, 1)], ["p0", "p1"]),
        ([comparison(flips=[Flip("1.0", "1.1", [changed("fixed", 0)])])], ["1.0", "1.1"]),
        (
            [comparison([row(0), changed("flaky", 1, release=INTACT)])],
            ["before", "after", "latest release"],
        ),
        ([comparison()], []),
    ],
    ids=["sweep", "side by side", "bisection", "missing sides", "no rows"],
)
def test_every_kind_of_report_has_its_map(browser, results, lanes):
    browser.open(html(results))
    assert browser.texts(".strip .titles div") == lanes
    assert not browser.complaints()


def test_follows_the_colour_scheme_and_fits_a_phone(browser):
    page = html([comparison([changed(change, k) for k, change in enumerate(SIDES_OF)])])
    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.open(page, width=380, scheme=scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert browser.evaluate("document.documentElement.scrollWidth") <= 380
    assert len(backgrounds) == 2
