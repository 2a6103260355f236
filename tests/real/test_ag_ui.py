import pytest

import diffcut
from diffcut._report.corpus_totals import summarise
from support.real import FROZEN, column, compare, errors, shared_data, sweep, verdicts

pytestmark = pytest.mark.real

LINE_ENDS = ["lf", "crlf", "cr", "crlf-lf"]
OPEN_GROUPS = [2, 3, 4, 6, 7, 10, 11]


def test_1_0_4_compacts_a_failed_run_into_a_valid_one():
    result = compare("ag-ui-compact", "1.0.3", "1.0.4", expect_fix=True)

    assert [row.k for row in result.rows if row.baseline.verdict == "violated"] == OPEN_GROUPS
    assert [row.k for row in result.rows if row.change == "fixed"] == OPEN_GROUPS
    assert errors(column(result, "candidate")) == [None] * 12
    assert result.exit_code == 0


def test_bisecting_finds_that_fix():
    result = diffcut.bisect(
        "ag-ui-compact", first="1.0.2", last="1.0.5", line="<=1.0.5", as_of=FROZEN["as_of"]
    )

    [flip] = result.flips
    assert (flip.before, flip.after) == ("1.0.3", "1.0.4")
    assert [row.k for row in flip.rows if row.change == "fixed"] == OPEN_GROUPS


def test_cr_line_ends_lose_events_that_eventsource_parser_reads():
    client = sweep("ag-ui", "1.0.5", endings="clean", spellings=LINE_ENDS)
    parser = sweep("eventsource-parser", "4.1.3", endings="clean", spellings=LINE_ENDS)

    def delivered(result, spelling):
        return [len(cut.delivered) for cut in column(result, "build", spelling=spelling)[1:]]

    for spelling in LINE_ENDS:
        assert delivered(parser, spelling) == [1, 2, 3, 4, 5]
    for spelling in ("lf", "crlf-lf"):
        assert delivered(client, spelling) == [1, 2, 3, 4, 5]
    for spelling in ("crlf", "cr"):
        assert delivered(client, spelling) == [1, 0, 0, 0, 0]
        assert errors(column(client, "build", spelling=spelling)[2:]) == ["SyntaxError"] * 4
    assert (client.exit_code, parser.exit_code) == (1, 0)

    lines = diffcut.render([client, parser], "markdown").splitlines()
    rows = [line.replace(" ", "") for line in lines if line.startswith("|")]
    assert rows[0].endswith("|`ag-ui`|`eventsource-parser`|")
    assert "|`ag-ui`|crlf|clean|0|1|0|0|0|0|" in rows
    assert "|`eventsource-parser`|crlf|clean|0|1|2|3|4|5|" in rows


def test_1_0_2_raises_on_a_drop_without_an_unhandled_rejection():
    result = compare("ag-ui", "1.0.0", "1.0.2", endings="drop")

    before, after = column(result, "baseline", "drop"), column(result, "candidate", "drop")
    assert verdicts(before) == ["crashed"] * 6
    assert all(cut.reason.startswith("unhandled rejection") for cut in before)
    assert verdicts(after) == ["reported"] * 6
    assert errors(before) == errors(after) == ["TypeError"] * 6


def test_a_run_cut_before_its_text_settles_as_the_whole_run_does():
    [summary] = summarise(sweep("ag-ui", "1.0.5", endings="clean"))

    assert (summary.inner_cuts, summary.settled_as_whole) == (4, 3)
    assert (summary.lost_content, summary.no_terminal_event) == (1, 1)
    assert summary.last_items == (("TEXT_MESSAGE_START", 1),)


def test_the_conformance_corpus():
    result = sweep(
        "ag-ui", "1.0.5", streams=shared_data("ag-ui-corpus") / "*.json", endings="clean"
    )

    [summary] = summarise(result)
    assert (summary.streams, summary.inner_cuts, summary.threw) == (47, 222, 0)
    assert (summary.settled_as_whole, summary.lost_content) == (154, 54)
    assert (len(summary.losing_streams), summary.no_terminal_event) == (34, 52)
    failing = [each.stream for each in result.excluded if "fatal" not in each.stream]
    assert failing == ["reasoning-discipline-verified"]
