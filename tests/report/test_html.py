"""The page as a whole: what it draws, on which screens, and what it makes of hostile text."""

from itertools import pairwise
from pathlib import Path

import pytest
from msgspec.structs import replace

from diffcut._model.observed import Raised
from diffcut._model.records import Flip, Outcome, Package, ProbeInfo
from diffcut._model.verdicts import VERDICTS
from diffcut._report.formats import terms
from diffcut._report.formats.html import html
from diffcut._report.text import one_line
from diffcut._results import saved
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

SAMPLES = sorted(Path(__file__).parent.parent.glob("samples/*/*.json"))
WEAK = replace(SILENT, verdict="reported", settled=None, told="implied", weak=True)


def of_every_kind():
    """Each change, with a third column that some rows lack."""
    rows = [
        changed(change, k, 7, release=SILENT if k % 2 else None)
        for k, change in enumerate(SIDES_OF)
    ]
    return comparison(rows)


def long_strip(cuts):
    return comparison([changed("unchanged", k, cuts, cuts="bytes") for k in range(cuts + 1)])


def many_strips(number):
    rows = [changed("unchanged", 0, stream=f"s{n}") for n in range(number)]
    return html([comparison([*rows, changed("regressed", 0, stream="last")])])


def test_before_stands_above_after_and_reads_without_colour(browser):
    browser.open(html([patch_that_fixes()]))
    assert browser.texts(".strip h3") == ["The server closes the response early"]
    assert browser.texts(".strip .stack") == ["Hi▲0", "Hi▲1", "Hi▲2", "Hi▲3", "✓✓≠4"]
    assert not browser.complaints()


def test_every_change_and_a_third_column_are_drawn(browser):
    browser.open(html([of_every_kind()]))
    assert browser.texts(".strip .titles span") == ["before", "after", "change", "latest release"]
    assert browser.texts(".strip .stack") == [
        "iH▼0",
        "Hi▲S1",
        "HH✕2",
        "ii≠S3",
        "✓✓4",
        "✓✓~S5",
        "✓??6",
    ]
    assert len(browser.texts(".strip .unsteady")) == 1
    assert len(browser.texts(".strip .absent")) == 4


def test_every_sign_in_use_is_explained(browser):
    browser.open(html([of_every_kind()]))
    key = browser.texts(".legend li")
    assert {*"".join(browser.texts(".strip .box"))} <= {entry[0] for entry in key}
    assert f"Hhung, a defect. {VERDICTS['hung'].meaning}" in key
    assert not [entry for entry in key if "crashed" in entry]
    assert "Each such replay is a cut." in browser.texts("main > :first-child")[0]
    assert {"probe", "spelling", "control"} <= {*browser.texts(".glossary dt")}


def test_a_weak_point_has_the_warning_sign_and_a_sound_report_has_not(browser):
    sound = replace(WEAK, weak=False)
    browser.open(html([sweep([row(0, build=sound), row(1, build=WEAK)])]))
    assert browser.texts(".strip .stack") == ["i0", "!1"]


def test_cuts_that_the_result_lacks_show_as_a_gap(browser):
    browser.open(html([comparison([changed("fixed", k, 9) for k in (0, 1, 5, 6)])]))
    assert browser.texts(".strip .after-gap .tick") == ["5"]


def test_a_shared_box_shows_a_problem_before_a_fix(browser):
    rows = [changed("flaky" if k == 7 else "fixed", k, 900, cuts="bytes") for k in range(900)]
    browser.open(html([comparison(rows)]))
    assert browser.texts(".strip .change")[:2] == ["~", "▲"]
    assert len(browser.texts(".strip .share:not(.all)")) == 1


@pytest.mark.parametrize("width", [1920, 1280, 800, 390])
def test_no_column_of_a_table_is_off_the_screen(browser, width):
    long = Outcome("violated", error=Raised("E" * 60), reason="x" * 160, content="y" * 300)
    rows = [
        changed(change, k, baseline=long, candidate=long, release=long, stream="s" * 50 + change)
        for k, change in enumerate(["fixed", "still-broken"])
    ]
    browser.open(html([comparison(rows)]), width=width)
    browser.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
    assert max(box["right"] for box in browser.boxes("td")) <= width
    assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_on_a_phone_no_cut_numbers_overprint(browser):
    browser.open(
        html([long_strip(1200)]), width=390, fragment="#cut=call/as-recorded/bytes/clean/1100"
    )
    for place in (".strip", ".neighbours"):
        ticks = browser.boxes(f"{place} .tick")
        assert len(ticks) >= 3
        assert all(one["right"] < next_one["left"] for one, next_one in pairwise(ticks))
        assert ticks[-1]["right"] <= 390


def test_on_a_phone_values_take_the_whole_width(browser):
    browser.open(html([patch_that_fixes()]), width=390)
    assert min(box["width"] for box in browser.boxes(".value:not(.short) pre")) > 320


def test_on_a_phone_a_tap_on_a_neighbouring_cut_moves_nothing(browser):
    wordy = Outcome("violated", reason="a long reason " * 40)
    rows = [
        changed("changed", k, 300, cuts="bytes", candidate=wordy if k % 2 else INTACT)
        for k in range(300)
    ]
    browser.open(html([comparison(rows)]), width=390)
    browser.scroll_to(".neighbours")
    before = browser.boxes(".neighbours .stack"), browser.texts(".neighbours .tick")
    for index in (1, 4, 5):
        browser.click(".neighbours .stack", index)
        browser.settle()
        assert browser.texts(".neighbours .chosen .tick") == [before[1][index]]
        assert (browser.boxes(".neighbours .stack"), browser.texts(".neighbours .tick")) == before


def test_on_a_phone_the_account_follows_the_tapped_strip_which_stays_in_place(browser):
    endings = ("clean", "drop", "reset", "stall")
    rows = [changed("fixed", k, ending=ending) for ending in endings for k in range(4)]
    browser.open(html([comparison(rows)]), width=390)
    browser.scroll_to(".strip", 1)
    top = browser.boxes(".strip")[1]["top"]
    browser.click(".strip .stack", 6)
    browser.settle()
    assert browser.boxes(".strip")[1]["top"] == pytest.approx(top, abs=1)
    assert browser.texts(".inspector h3") == ["After 2 of 4 events, the connection drops"]
    assert browser.is_in_sight(".inspector h3")


def test_it_follows_the_colour_scheme(browser):
    backgrounds = set()
    for scheme in ("light", "dark"):
        browser.open(html([patch_that_fixes()]), scheme=scheme)
        backgrounds.add(browser.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_gravest_strip_comes_first_and_quiet_ones_are_drawn_when_asked_for(browser):
    browser.open(many_strips(300))
    assert browser.texts(".strip code")[0] == "last"
    assert browser.texts(".strips > button") == [
        "Show 297 more rows of cuts, in which nothing changed"
    ]
    browser.click(".strips > button")
    browser.settle()
    assert browser.texts("[data-strip='300'] .box") == []
    browser.scroll_to("[data-strip='300']")
    assert browser.texts("[data-strip='300'] .intact") == ["✓", "✓"]


def test_printing_has_every_strip_and_opens_what_is_collapsed(browser):
    browser.open(many_strips(40))
    closed = len(browser.texts("details:not([open])"))
    browser.evaluate(
        """matchMedia("print").addEventListener("change", ({ matches }) => {
          const seen = (selector) =>
            [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
          if (matches) window.printed = [seen(".strip .stack").length, seen("dt").length];
        })"""
    )
    browser.call("Page.printToPDF")
    assert browser.evaluate("printed") == [41, len(terms.GLOSSARY)]
    assert len(browser.texts("details:not([open])")) == closed


def test_hostile_text_stays_text(browser):
    outcome = Outcome("violated", error=Raised("E", HOSTILE), content=HOSTILE, reason=HOSTILE)
    result = comparison(
        [changed("regressed", 1, 1, stream=HOSTILE, where=HOSTILE, candidate=outcome)],
        package=Package("npm", f"</title>{HOSTILE}", "1"),
        probe=ProbeInfo(f'"{HOSTILE}', text=HOSTILE),
        cautions=(HOSTILE,),
        command=HOSTILE,
        streams=(sent(HOSTILE, stream=HOSTILE),),
    )
    browser.open(html([result]))
    assert browser.texts(".alerts li") == [one_line(HOSTILE)]
    for text in (browser.texts(".sent")[0], browser.texts(".differs pre")[1]):
        assert "<img src=x onerror=alert(1)>" in text
    assert "\u202e" not in browser.texts("main")[0]
    assert browser.evaluate("document.title").startswith("diffcut: </title>")
    assert (len(browser.texts("script")), browser.texts("img, a:not([href^='#'])")) == (2, [])
    assert len(browser.seen("Network.requestWillBeSent")) == 1
    browser.click(".link a")
    browser.reload()
    assert browser.is_in_sight(".chosen")
    assert not browser.complaints()


def test_the_policy_stops_any_other_script(browser):
    browser.open(html([patch_that_fixes()]) + "<script>document.title = 'ran'</script>")
    assert browser.evaluate("document.title").startswith("diffcut: example-sdk")
    assert "Content Security Policy" in str(browser.complaints())


def test_one_regression_in_50_000_cuts_can_be_found(browser):
    result = long_strip(50_000)
    result.rows[31_337] = changed("regressed", 31_337, 50_000, cuts="bytes")
    page = html([result])
    assert len(page) < 2_000_000
    browser.open(page)
    browser.scroll_to(".strip")
    assert browser.texts(".neighbours .chosen .tick") == ["31337"]
    assert len(browser.texts(".strip .regressed")) == 1
    assert len(browser.texts("*")) < 1_000


@pytest.mark.parametrize(
    ("results", "lanes"),
    [
        ([sweep([row(9, build=SILENT)], streams=(sent("a"),))], 1),
        ([sweep([row(k, build=SILENT)], probe=ProbeInfo(f"p{k}")) for k in (0, 1)], 2),
        ([comparison(flips=[Flip("1.0", "1.1", [changed("fixed", 0)])])], 3),
        ([comparison([row(0), changed("flaky", 1, release=INTACT)])], 4),
        ([comparison()], 0),
    ],
    ids=["sweep", "side by side", "bisection", "missing sides", "no rows"],
)
def test_every_kind_of_report_has_its_map(browser, results, lanes):
    browser.open(html(results))
    browser.press("ArrowRight")
    assert len(browser.texts(".strip .titles span")) == lanes
    assert not browser.complaints()


def test_every_cut_of_every_earlier_result_file_can_be_shown(browser):
    files = [saved.read(path) for path in SAMPLES]
    browser.open(html(files))
    commands = browser.evaluate(
        """[...document.querySelectorAll(".inspector")].flatMap((inspector) => {
          const seen = new Set();
          const command = () => inspector.querySelector(".command pre").textContent;
          for (; !seen.has(command()); inspector.querySelector("[aria-label^=Previous]").click())
            seen.add(command());
          for (let last; last !== command(); seen.add(command())) {
            last = command();
            inspector.querySelector("[aria-label^=Next]").click();
          }
          return [...seen];
        })"""
    )
    results = [each for file in files for each in getattr(file, "results", [file])]
    rows = {row.id for result in results for row in result.rows}
    assert {command.split()[-1] for command in commands} == rows
    assert not browser.complaints()
