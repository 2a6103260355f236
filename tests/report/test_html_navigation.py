"""Getting about the page: from findings to cuts and back, by address, and by key."""

import pytest

from diffcut._judge.results import Verification
from diffcut._model.records import Flip, ProbeInfo, Search
from diffcut._report import document as doc
from diffcut._report.formats.html import html
from diffcut._report.report import report
from support.results import SILENT, changed, comparison, patch_that_fixes


def chosen(browser):
    """In the map that has the focus."""
    return browser.texts(".map:focus-within .link code")[0]


def walk(browser, steps):
    for keys, place in steps:
        browser.press(keys.removeprefix("Shift+"), shift=keys.startswith("Shift+"))
        assert chosen(browser).endswith(place), keys


def two_strips():
    rows = [
        changed("fixed" if k < 3 else "unchanged", k, ending=ending)
        for ending in ("clean", "drop")
        for k in range(5)
    ]
    return html([comparison(rows)])


def test_the_page_opens_with_its_findings(browser):
    browser.open(html([patch_that_fixes()]))
    assert browser.texts("h2")[0].startswith("Fixed: ")
    assert browser.is_in_sight(".finding")
    assert browser.boxes("table")[0]["bottom"] < browser.boxes(".map")[0]["top"]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_finding_leads_to_its_cuts_and_a_cut_back_to_its_finding(browser, width):
    rows = [changed("fixed", k) for k in (0, 1)]
    rows += [
        changed("still-broken", k, ending="drop", baseline=SILENT, candidate=SILENT) for k in (2, 3)
    ]
    browser.open(html([comparison(rows)]), width=width)
    browser.scroll_to(".strip")
    assert browser.texts(".strip .marked .tick") == ["0", "1"]

    browser.click(".strip .stack", 3)
    browser.click(".back a")
    assert browser.is_in_sight("details .finding")
    assert browser.texts(".back a") == browser.texts("details .finding")

    browser.click(".to-cuts a", 0)
    browser.settle()
    assert "/clean/" in chosen(browser)
    browser.click(".to-cuts a", 1)
    browser.settle()
    assert browser.texts(".to-cuts a")[1] == "Show its 2 cuts on the map"
    assert "/drop/" in chosen(browser)
    assert browser.texts(".strip .marked .tick") == ["2", "3"]
    assert browser.is_in_sight(".chosen")
    assert browser.is_in_sight(".inspector h3")


def test_a_finding_opens_the_collapsed_parts_around_its_map(browser, monkeypatch):
    result = comparison([changed("fixed", k, 300, cuts="bytes") for k in range(300)])
    blocks = report([result])
    [at] = [at for at, block in enumerate(blocks) if isinstance(block, doc.Map)]
    blocks[at] = doc.Collapsed("Outer", [doc.Collapsed("Inner", [blocks[at]])])
    monkeypatch.setattr("diffcut._report.formats.html.report", lambda _: blocks)
    browser.open(html([result]))
    browser.click(".to-cuts a")
    assert browser.is_in_sight(".strip .chosen.marked")
    assert len(browser.texts(".strip .marked")) > 20


def test_flaky_and_unmeasured_cuts_can_be_reached_from_the_top(browser):
    rows = [changed(change, k) for k, change in enumerate(["regressed", "flaky", "unmeasured"])]
    browser.open(html([comparison(rows)]))
    browser.click(".to-cuts a", 1)
    assert browser.texts(".strip .marked .tick") == ["1", "2"]


def test_a_finding_that_several_probes_show_leads_to_the_map_of_each(browser):
    results = [comparison([changed("fixed", 1)], probe=ProbeInfo(name)) for name in "ab"]
    browser.open(html([Verification(results=results)]))
    assert browser.texts(".to-cuts a") == [f"Show its cut with {name} on the map" for name in "ab"]
    browser.click(".to-cuts a", 1)
    assert browser.is_in_sight("[data-map='1'] .chosen.marked")


def test_two_reports_of_one_probe_each_lead_to_their_own_map(browser):
    browser.open(html([comparison([changed(change, 1)]) for change in ("fixed", "regressed")]))
    browser.click(".to-cuts a", 1)
    assert browser.texts(".map:focus-within .chosen .change") == ["▼"]


def test_a_bisection_concludes_first_and_each_finding_leads_to_its_own_releases(browser):
    flips = [
        Flip("2.5.0", "2.5.1", [changed("regressed", 1)]),
        Flip("2.5.1", "2.5.2", [changed("fixed", 1)]),
    ]
    result = comparison([changed("changed", 1)], flips=flips, search=Search(4, ("2.5.0",)))
    browser.open(html([result]))
    before_the_maps = browser.texts("main")[0].partition("Cuts of")[0]
    assert "The latest release" in before_the_maps
    assert "can go unseen" in before_the_maps
    for index, sign in enumerate("▼▲≠"):
        browser.click(".to-cuts a", index)
        assert browser.texts(".map:focus-within .chosen.marked .change") == [sign]


def test_a_cut_has_an_address_that_survives_a_reload(browser):
    browser.open(two_strips())
    browser.scroll_to(".panes")
    browser.click(".strip .stack", 7)
    assert browser.evaluate("location.hash") == "#cut=call/as-recorded/events/drop/2"
    assert browser.evaluate("document.querySelector('.link a').href === location.href")
    browser.reload()
    assert chosen(browser) == "call/as-recorded/events/drop/2"
    assert browser.is_in_sight(".chosen")


def test_an_address_names_its_map_and_opens_a_hidden_strip(browser):
    rows = [changed("unchanged", 0, stream=f"é {n}") for n in range(30)]
    page = html([comparison(rows), comparison(rows)])
    browser.open(page, fragment="#map=2&cut=%C3%A9%2029/as-recorded/events/clean/0")
    assert chosen(browser).startswith("é 29/")
    assert browser.is_in_sight("[data-map='1'] .chosen")
    assert browser.is_in_sight("[data-map='1'] .inspector h3")


def test_an_address_of_a_cut_that_is_not_there_says_so(browser):
    browser.open(html([patch_that_fixes()]), fragment="#cut=call/as-recorded/events/clean/99")
    assert browser.is_in_sight(".lost")


def test_the_keys_reach_every_cut_with_no_tab_first(browser):
    browser.open(two_strips())
    browser.scroll_to(".panes")
    walk(
        browser,
        [
            ("ArrowLeft", "clean/0"),
            ("ArrowRight", "clean/1"),
            ("Shift+ArrowRight", "clean/3"),
            ("ArrowDown", "drop/3"),
            ("End", "drop/4"),
            ("ArrowUp", "clean/4"),
            ("Home", "clean/0"),
            ("ArrowLeft", "clean/0"),
        ],
    )
    assert browser.is_in_sight(".chosen")
    assert browser.evaluate("location.hash").endswith("clean/0")
    spoken = browser.evaluate("document.activeElement.ariaValueText")
    assert spoken.endswith("early: before hung, after reported, fixed")


@pytest.mark.parametrize("key", ["ArrowDown", "ArrowLeft"])
def test_the_keys_do_not_take_a_reader_away_from_the_text(browser, key):
    rows = [changed("fixed", k, ending=ending) for ending in ("clean", "drop") for k in (0, 1)]
    browser.open(html([comparison(rows)]))
    first = browser.texts(".link code")
    browser.press(key)
    assert browser.texts(".link code") == first
    assert browser.is_in_sight("h1")


@pytest.mark.parametrize("plus", ["+", "%2B"])
def test_a_plus_in_an_address_may_be_escaped(browser, plus):
    rows = [changed("fixed", k, spelling="crlf+bom") for k in range(3)]
    browser.open(html([comparison(rows)]), fragment=f"#cut=call/crlf{plus}bom/events/clean/2")
    assert chosen(browser) == "call/crlf+bom/events/clean/2"


def test_shift_goes_on_into_other_strips(browser):
    changes = {"clean": ["regressed", "unchanged"], "drop": ["unchanged", "unchanged", "fixed"]}
    rows = [
        changed(change, k, ending=ending)
        for ending in changes
        for k, change in enumerate(changes[ending])
    ]
    browser.open(html([comparison(rows)]))
    browser.scroll_to(".panes")
    steps = [("Right", "clean/1"), ("Right", "drop/2"), ("Left", "drop/1"), ("Left", "clean/0")]
    walk(browser, [(f"Shift+Arrow{key}", place) for key, place in steps])


def test_down_and_up_again_keeps_the_place(browser):
    rows = [changed("fixed", k, 300, cuts="bytes") for k in range(301)]
    rows += [changed("unchanged", k, 3) for k in range(4)]
    browser.open(html([comparison(rows)]), fragment="#cut=call/as-recorded/bytes/clean/217")
    walk(browser, [("ArrowDown", "events/clean/2"), ("ArrowUp", "bytes/clean/217")])
