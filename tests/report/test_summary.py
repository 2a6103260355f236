from msgspec.structs import replace

from diffcut._model.records import Outcome, ProbeInfo
from diffcut._report.corpus_totals import Summary, summarise
from diffcut._report.formats.markdown import markdown
from support.results import INTACT, REPORTED, SILENT, row, sweep

TEXT, END = {"type": "TEXT"}, {"type": "END"}
STREAMS = {
    "long": [
        SILENT,
        replace(SILENT, delivered=[TEXT]),
        replace(SILENT, delivered=[END, TEXT]),
        REPORTED,
        replace(INTACT, verdict="reported", settled="other"),
        INTACT,
        INTACT,
    ],
    "short": [SILENT, SILENT, Outcome("crashed", settled="done"), INTACT],
    "single": [SILENT, INTACT],
}


def corpus(terminal=("END",), endings=("clean",)):
    rows = [
        row(k, len(outcomes) - 1, stream=name, ending=ending, build=outcome)
        for ending in endings
        for name, outcomes in STREAMS.items()
        for k, outcome in enumerate(outcomes)
    ]
    return sweep(rows, probe=ProbeInfo("p", terminal=list(terminal)))


def test_counts_inner_cuts_alone():
    assert summarise(corpus()) == [
        Summary(
            spelling="as-recorded",
            cuts="events",
            ending="clean",
            streams=2,
            streams_without_inner_cut=1,
            inner_cuts=7,
            outer_cuts=6,
            threw=1,
            no_answer=1,
            settled_as_whole=4,
            lost_content=3,
            no_terminal_event=2,
            losing_streams=(("long", 2), ("short", 1)),
            last_items=(("TEXT", 2), (None, 1)),
        )
    ]


def test_endings_are_counted_apart():
    summaries = summarise(corpus(endings=("clean", "drop")))
    assert [(each.ending, each.inner_cuts) for each in summaries] == [("clean", 7), ("drop", 7)]


def test_claims_nothing_about_terminal_events_that_the_probe_does_not_name():
    assert summarise(corpus(terminal=()))[0].no_terminal_event is None
    assert "no terminal event" not in markdown([corpus(terminal=())])


def test_claims_nothing_without_a_control():
    [summary] = summarise(replace(corpus(), controls=()))
    assert (summary.settled_as_whole, summary.no_answer) == (0, 6)


def test_the_report_gives_the_figures():
    text = markdown([corpus()])
    figures = "2 (+1 with no inner cut) | 7 (+6 at k=0 or n) | 1 | 1 | 4 | 3 in 2 streams | 2"
    assert f"| clean | {figures} |" in text
    assert "`long` (2), `short` (1)" in text
    assert "at a silent cut was `TEXT` (2), none (1)" in text
