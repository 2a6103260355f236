"""What holds for every format, and for several results at once."""

import tracemalloc

import msgspec
import pytest
from hypothesis import given
from msgspec.structs import replace

from diffcut._judge.results import Result
from diffcut._model.records import Build, Exclusion, Guard, PlanInfo, ProbeInfo
from diffcut._report.formats.html import html
from diffcut._report.formats.markdown import markdown
from diffcut._report.formats.terminal import terminal
from support.any_result import any_saved
from support.results import INTACT, REPORTED, SILENT, changed, comparison, row, sent, sweep

FORMATS = pytest.mark.parametrize("render", [terminal, markdown, html])
KINDS = {
    "comparison": comparison([changed("still-broken", 0)]),
    "sweep": sweep([row(0, build=SILENT)]),
    "bisection": comparison([changed("still-broken", 0)], flips=[]),
}


@FORMATS
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"guard": Guard(waivers=("allow-stale",))}, "--allow-stale"),
        ({"guard": Guard(waivers=("allow-unproven-order",))}, "--allow-unproven-order"),
        ({"plan": PlanInfo(complete=False)}, "Incomplete"),
        ({"plan": PlanInfo(shard=(2, 3))}, "Shard 2 of 3 alone"),
        ({"plan": PlanInfo(only="a/b")}, "--only a/b"),
        ({"expect_fix": True}, "is not met"),
        ({"cautions": ("It lacks 35 commits.",)}, "It lacks 35 commits."),
    ],
)
def test_warnings_stand_above_the_table(render, kind, fields, words):
    assert words not in render([KINDS[kind]])
    text = render([replace(KINDS[kind], **fields)])
    assert text.index(words) < text.index("the response stops")


@FORMATS
@pytest.mark.parametrize("kind", KINDS)
def test_every_format_has_the_findings(render, kind):
    [finding] = KINDS[kind].findings
    assert finding.title.removeprefix("A call") in render([KINDS[kind]]).replace("\n", " ")


@FORMATS
@pytest.mark.parametrize("kind", KINDS)
def test_every_report_says_what_it_could_not_try(render, kind):
    plan = PlanInfo(size=8, sampled=True, untried=("the ending error, for a reason",))
    text = render([replace(KINDS[kind], plan=plan)])
    assert "the ending error, for a reason." in text
    assert "7 more cuts, as this run took a sample." in text
    assert "at every point" not in text


def test_an_expected_fix_that_came_or_may_be_in_another_shard_is_not_called_unmet():
    assert "expect-fix" not in markdown([comparison([changed("fixed", 0)], expect_fix=True)])
    shard = comparison([changed("unchanged", 0)], expect_fix=True, plan=PlanInfo(shard=(1, 2)))
    assert "`--expect-fix` is undecided" in markdown([shard])


def test_exclusions_are_counted_with_their_reasons():
    excluded = (
        *(Exclusion(f"s{n}", "invalid on purpose") for n in range(5)),
        Exclusion("t", "fails"),
    )
    visible = markdown([replace(KINDS["sweep"], excluded=excluded)]).split("<details>")[0]
    assert (
        "6 streams left out:\n\n- `s0`, `s1`, `s2` and 2 more: invalid on purpose\n- `t`: fails"
        in visible
    )


@FORMATS
def test_a_file_with_the_required_fields_alone(render):
    cut = {
        "stream": "call",
        "spelling": "as-recorded",
        "cuts": "events",
        "ending": "clean",
        "k": 1,
        "of": 4,
    }
    sides = {"baseline": {"verdict": "hung"}, "candidate": {"verdict": "reported"}}
    saved = {
        "package": {"ecosystem": "pypi", "name": "mcp", "latest": "2.4.1"},
        "baseline": {"version": "1.30.0"},
        "candidate": {"version": "2.4.1"},
        "guard": {"order": "newer-version", "waivers": []},
        "rows": [cut | sides | {"change": "fixed"}],
    }
    text = render([msgspec.convert(saved, Result)])
    assert "Fixes 1 problem and adds none." in text
    assert "1.30.0 → 2.4.1 (latest)" in text
    assert "2.4.1 (latest); higher version" in text


def spelled(name, *, mangles=(), of=3, **fields):
    rows = [
        row(
            k,
            of,
            spelling=spelling,
            build=REPORTED
            if spelling in mangles and k > 1
            else replace(INTACT, delivered=["e"] * k),
        )
        for spelling in ("as-recorded", "crlf")
        for k in range(of + 1)
    ]
    return sweep(rows, probe=ProbeInfo(name), **fields)


def test_the_grid_of_items_delivered():
    assert (
        "| spelling | ending | k=0 | k=1 | k=2 | k=3 |\n"
        "| --- | --- | --- | --- | --- | --- |\n"
        "| as-recorded | clean | 0 | 1 | 2 | 3 |\n"
        "| crlf | clean | 0 | 1 | 0 | 0 |\n"
    ) in markdown([spelled("client", mangles=["crlf"])])


def test_a_long_grid_names_the_differences_that_it_has_no_column_for():
    text = markdown([spelled("client", mangles=["crlf"], of=40)])
    assert "| k=8 | … | k=38 | k=39 | k=40 | unlike as-recorded at |" in text
    assert "| 0 | … | 0 | 0 | 0 | 2–40 |" in text


def test_sweeps_of_one_stream_stand_side_by_side():
    text = markdown(
        [spelled("client", mangles=["crlf"]), spelled("parser", cautions=("Mind it.",))]
    )
    assert "| the response stops | `client` | `parser` |" in text
    assert "(closed), with a CRLF line end | raises `CONNECTION_CLOSED` | completes |" in text
    assert "| `client` | crlf | clean | 0 | 1 | 0 | 0 |" in text
    assert "| `parser` | crlf | clean | 0 | 1 | 2 | 3 |" in text
    assert text.index("Mind it.") < text.index("|")


def test_probes_that_count_items_differently_still_stand_side_by_side():
    sweeps = [
        sweep([row(1, of, ending="abort", build=INTACT)], probe=ProbeInfo(f"p{of}"))
        for of in (1, 2)
    ]
    assert "| after its only item (the caller stops reading) | completes | not run |" in markdown(
        sweeps
    )


def test_sweeps_with_one_probe_are_told_apart_by_build():
    text = markdown([spelled("p", build=Build("1.0")), spelled("p")])
    assert "| `p` on 1.0 | `p` on 2.6.0 (latest) |" in text


@pytest.mark.parametrize(
    "other",
    [spelled("b", streams=(sent("other bytes"),)), spelled("b", of=5), KINDS["comparison"]],
    ids=["other bytes", "other length", "no sweep"],
)
def test_any_other_mix_comes_one_after_another(other):
    first, second = markdown([spelled("a", streams=(sent("bytes"),)), other]).split("\n---\n")
    assert "; probe `a`" in first
    assert "; probe `a`" not in second


@given(any_saved)
def test_any_results_render_for_a_terminal_and_a_browser(results):
    assert terminal(results, width=40).replace("\n", "").isprintable()
    page = html(results)
    assert page.replace("\n", "").isprintable()
    assert (page.count("<script"), page.count("</script"), page.count("<!--")) == (2, 2, 0)


@FORMATS
def test_a_shared_value_is_not_copied_for_each_row(render):
    before = replace(INTACT, content="x" * 100_000, delivered=list(range(10_000)))
    after = replace(before, content=before.content + "!", settled=before.delivered)
    rows = [changed("changed", k, 5_000, baseline=before, candidate=after) for k in range(5_000)]
    result = comparison(rows)
    tracemalloc.start()
    try:
        text = render([result])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "0–4999" in text
    assert peak < 10_000_000
