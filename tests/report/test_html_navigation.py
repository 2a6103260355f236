"""Getting about the page: from findings to cuts and back, by address, and by key."""

from diffcut._report.formats.html import html
from support.results import changed, comparison, patch_that_fixes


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
    walk(
        browser,
        [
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


def test_down_needs_no_tab_but_is_left_to_scrolling_until_a_map_is_in_view(browser):
    rows = [changed("fixed", 0, ending=ending) for ending in ("clean", "drop")]
    cautions = tuple(f"{n} {'word ' * 100}" for n in range(15))
    browser.open(html([comparison(rows, cautions=cautions)]))
    browser.press("ArrowDown")
    assert browser.texts(".link code") == ["call/as-recorded/events/clean/0"]
    browser.scroll_to(".panes")
    walk(browser, [("ArrowDown", "drop/0")])


def test_shift_goes_on_into_other_strips(browser):
    changes = {"clean": ["regressed", "unchanged"], "drop": ["unchanged", "unchanged", "fixed"]}
    rows = [
        changed(change, k, ending=ending)
        for ending in changes
        for k, change in enumerate(changes[ending])
    ]
    browser.open(html([comparison(rows)]))
    steps = [("Right", "clean/1"), ("Right", "drop/2"), ("Left", "drop/1"), ("Left", "clean/0")]
    walk(browser, [(f"Shift+Arrow{key}", place) for key, place in steps])


def test_down_and_up_again_keeps_the_place(browser):
    rows = [changed("fixed", k, 300, cuts="bytes") for k in range(301)]
    rows += [changed("unchanged", k, 3) for k in range(4)]
    browser.open(html([comparison(rows)]), fragment="#cut=call/as-recorded/bytes/clean/217")
    walk(browser, [("ArrowDown", "events/clean/2"), ("ArrowUp", "bytes/clean/217")])
