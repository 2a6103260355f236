"""What a report says was tried, and what was not."""

import re

import pytest

from diffcut._model.endings import ENDINGS
from diffcut._model.records import Outcome, PlanInfo, ProbeInfo
from diffcut._report.formats.markdown import markdown
from support.results import changed, comparison, in_view, row, sweep
from support.streams import HTTP_ENDINGS, HTTP_SPELLINGS


def untried(rows, **fields):
    text = markdown([comparison(rows, **fields)]).partition("Not tried:")[2]
    return re.split("<details>|How this was run", text)[0]


def test_every_cut_is_counted_once_among_those_tried():
    rows = [
        changed("fixed", 0),
        changed("fixed", 1),
        changed("fixed", 1, ending="stall"),
        changed("fixed", 1, cuts="bytes", spelling="bom"),
        changed("fixed", 1, cuts="splits"),
        *(changed("fixed", 1, spelling=name) for name in ("lf", "bom")),
    ]
    assert (
        "Tried:\n\n"
        "- 2 cuts: after a whole event, the server closes the response early.\n"
        "- 1 cut: after a whole event, the server falls silent.\n"
        "- 1 cut: the response stops in the middle of an event.\n"
        "- 1 cut: the whole response arrives in two reads.\n"
        "- 2 cuts: the same events are written in other valid ways (lf, bom).\n\n"
    ) in markdown([comparison(rows)])


def test_no_change_says_what_was_not_tried():
    text = untried([changed("unchanged", 1, ending="drop"), changed("unchanged", 4, spelling="lf")])
    for name, traits in ENDINGS.items():
        assert (traits.clause in text) == (name in HTTP_ENDINGS[2:])
    assert "in the middle of an event, the whole response arrives in two reads, " in text
    assert " or the server says something else. " in text
    assert f"({', '.join(name for name in HTTP_SPELLINGS if name != 'lf')})" in text
    assert "any call or stream other than the probe's." in text


def test_with_every_fault_tried_only_other_calls_are_left():
    rows = [changed("unchanged", 1, ending=name) for name in ENDINGS]
    rows += [changed("unchanged", 4, spelling=name) for name in HTTP_SPELLINGS]
    rows += [changed("unchanged", 1, cuts=kind) for kind in ("bytes", "splits")]
    assert (
        untried(rows, plan=PlanInfo(edits={"variant": 1}))
        == " any call or stream other than the probe's.\n\n"
    )


def test_a_probe_with_no_connection_is_not_told_to_drop_one():
    text = untried([changed("unchanged", 1)], probe=ProbeInfo("p", wire=False))
    assert (
        "when the caller stops reading, the server sends an error event or the server says" in text
    )


def test_what_could_not_be_tried_is_said_once_with_its_reason():
    reasons = ("the ending error, for a reason", "the spelling crlf, for another")
    plan = PlanInfo(untried=reasons, untried_names=("error", "crlf"))
    text = untried([changed("unchanged", 1)], plan=plan)
    assert "- the ending error, for a reason.\n- the spelling crlf, for another.\n" in text
    assert ENDINGS["error"].clause not in text
    assert "(lf, cr, crlf-lf, " in text


def test_a_finding_needs_no_list_of_what_nobody_asked_for():
    assert untried([changed("fixed", 1)]) == ""


@pytest.mark.parametrize(
    ("plan", "text"),
    [
        (PlanInfo(size=10, sampled=True), " 9 more cuts, as this run took a sample.\n\n"),
        (PlanInfo(size=10, sampled=True, complete=False), " 9 more cuts.\n\n"),
        (PlanInfo(size=3, shard=(1, 3)), " 2 more cuts.\n\n"),
    ],
)
def test_cuts_that_were_left_out_are_counted(plan, text):
    assert untried([changed("fixed", 1)], plan=plan) == text


@pytest.mark.parametrize(("ending", "is_said"), [("clean", True), ("abort", False)])
def test_an_answer_that_could_not_be_checked_is_owned_up_to(ending, is_said):
    text = in_view(markdown([sweep([row(1, ending=ending, build=Outcome("unjudged"))])]))
    assert ("At 1 cut the answer could not be checked" in text) == is_said
