import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given

from diffcut._model.observed import Raised
from diffcut._model.records import Difference, Flip, Outcome, ProbeInfo
from diffcut._report.formats.markdown import markdown
from diffcut._report.text import one_line
from support.any_result import any_saved, hostile_text
from support.results import HOSTILE, changed, comparison, in_view, patch_that_fixes, sent

OUR_TAGS = {
    "p",
    "strong",
    "code",
    "pre",
    "h4",
    "hr",
    "ul",
    "li",
    "blockquote",
    "details",
    "summary",
    "sub",
}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
# What GitHub acts on after rendering, anywhere but in code.
ACTIVE = re.compile(r"[@#$]|:[\w+-]+:|\bGH-\d|\b[0-9a-f]{7,40}\b|://", re.IGNORECASE)


class Page(HTMLParser):
    """The Markdown as cmark-gfm renders it, raw HTML let through."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.rows, self.prose, self.text = [], [], [], ""
        self._open = []
        self.feed(cmarkgfm.github_flavored_markdown_to_html(text, Options.CMARK_OPT_UNSAFE))
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._open.append(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("<!--")

    def handle_data(self, data):
        self.text += data
        if "code" not in self._open:
            self.prose.append(data)
        if {"td", "th"} & set(self._open):
            self.rows[-1][-1] += data

    def assert_inert(self):
        assert set(self.tags) <= OUR_TAGS
        assert not [text for text in self.prose if ACTIVE.search(text)]


def test_the_comment():
    text = markdown([patch_that_fixes()])
    assert in_view(text) == (
        "**Fixes 1 problem. It also changes behaviour: the probe's note `onRequestStreamEnd` is "
        "now `true`, and was `false`.** "
        "`example-sdk` 2.6.0 (latest) → the patch `fix.patch` alone\n\n"
        "**Fixed: a call waits out its timeout when the server closes the response early.**\n\n"
        "| the response stops | before | after |\n"
        "| --- | --- | --- |\n"
        "| after 0–3 of 4 events (closed) | hangs for 403 ms, then `REQUEST_TIMEOUT` "
        "| raises `CONNECTION_CLOSED` in 4–14 ms |\n"
        "| after all 4 events | completes | completes |\n\n"
        "Also changed: the probe's note `onRequestStreamEnd` went from `false` to `true` "
        "at every cut.\n\n"
    )
    assert re.findall("<summary>(.*)</summary>", text) == [
        "The table of 5 cuts, before and after",
        "The probe and the stream",
        "What was tried, and how to repeat it",
    ]
    assert "<sub>diffcut replayed one response through both builds, stopping it after each" in text


def test_collapsed_tables_render_and_versions_stay_text():
    result = comparison([changed("unchanged", 0)], dependencies=(Difference("h11", "1.10", "2.0"),))
    page = Page(markdown([result]))
    assert page.tags.index("details") < page.tags.index("table")
    assert ["after 0 of 4 events (closed)", "completes", "completes", "unchanged"] in page.rows
    assert ["h11", "1.10", "2.0"] in page.rows


def test_the_probe_and_the_stream_are_shown_and_cannot_leave_their_block():
    text = "```\n</details> @octocat\n````\n"
    fields = {"probe": ProbeInfo("p", text=f"code\n{text}"), "streams": (sent(f"data\n{text}"),)}
    page = Page(markdown([comparison([changed("fixed", 0)], **fields)]))
    page.assert_inert()
    assert (page.text.count(f"code\n{text}"), page.text.count(f"data\n{text}")) == (1, 1)


def test_one_long_cell_does_not_pad_the_others():
    rows = [changed("fixed", 0, stream=f"s{n}") for n in range(50)]
    long = changed("regressed", 0, candidate=Outcome("violated", reason="word " * 30))
    assert len(markdown([comparison([*rows, long])])) < len(markdown([comparison(rows)])) + 1_000


def test_the_check_sees_text_that_acts():
    for word in ("@octocat", "#1", ":tada:", "<!-- x -->", "www.w.invalid", "*a*", "~a~"):
        with pytest.raises(AssertionError):
            Page(word).assert_inert()


def test_hostile_text_is_shown_whole():
    page = Page(markdown([comparison(cautions=(HOSTILE,), command=HOSTILE)]))
    page.assert_inert()
    assert page.text.count(one_line(HOSTILE)) == 2


@given(hostile_text.filter(lambda text: text.strip() == text and 0 < len(text) < 50))
def test_text_stays_text_in_a_cell_a_list_and_a_quote(text):
    def page(text):
        outcome = Outcome("violated", error=Raised(text), reason=text)
        rows = [changed("regressed", 0, candidate=outcome)]
        return Page(markdown([comparison(rows, cautions=(text,), remarks=(text,), command=text)]))

    hostile, shown = page(text), one_line(text)
    hostile.assert_inert()
    assert hostile.rows[1][2] == f"breaks a rule that the probe checks: {shown}"
    assert hostile.text.splitlines().count(shown) == 3
    structure = [[tag for tag in each.tags if tag != "code"] for each in (hostile, page("tame"))]
    assert structure[0] == structure[1]


@given(any_saved)
def test_any_results_render_inert(results):
    Page(markdown(results)).assert_inert()


def problems_told(text):
    """The new problems that have a title, and those that are counted as left out."""
    counted = re.findall(r"Not shown: .*?new problem: ([\d,]*\d)", text)
    return text.count("**New problem: ") + sum(int(n.replace(",", "")) for n in counted)


@pytest.mark.parametrize("letter", ["x", "🙂", "\x1b", "| "])
def test_folds_to_fit_and_counts_the_problems_left_out(letter):
    noisy = Outcome("violated", error=Raised(letter * 999), reason=letter * 999)
    rows = [
        changed("regressed", 4, stream=f"{n}{letter * 99}", candidate=noisy) for n in range(400)
    ]
    text = markdown([comparison(rows, cautions=(letter * 9999,) * 99, command=letter * 99999)])
    assert len(text.encode()) < 60_000
    assert text.startswith("**Adds 400 problems")
    assert problems_told(text) == 400
    Page(text).assert_inert()


def test_rows_that_do_not_fit_are_counted():
    text = markdown([comparison([changed("regressed", 0, stream=f"s{n}") for n in range(400)])])
    assert "The same shows at 399 more cuts, in other streams." in in_view(text)
    assert text.count("| worse |") == 60
    assert "Not shown: 340 more rows (340 cuts worse)." in text


@pytest.mark.parametrize("kind", ["results", "flips"])
def test_fits_however_many_tables_there_are(kind):
    rows = [changed("regressed", 0)]
    flips = [Flip(f"1.{n}", f"1.{n + 1}", rows) for n in range(600)]
    results = [comparison(rows)] * 600 if kind == "results" else [comparison(flips=flips)]
    text = markdown(results)
    assert len(text.encode()) < 60_000
    assert problems_told(text) == 600


def test_a_caution_is_not_shortened_to_make_room():
    result = comparison([changed("fixed", 0)], cautions=("A long caution. " * 20 + "Its end.",))
    assert "Its end." in markdown([result] * 600)
