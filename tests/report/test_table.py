import re

import pytest
from msgspec.structs import replace

from diffcut._model.observed import Raised
from diffcut._model.records import Control, Outcome
from diffcut._report.formats.markdown import markdown
from support.results import (
    HUNG,
    INTACT,
    REPORTED,
    SILENT,
    changed,
    comparison,
    in_view,
    row,
    sweep,
)


def rows_of(text):
    rows = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("|")]
    return rows[:1] + rows[2:]


def table(result):
    """The table of all cuts, the header first."""
    return rows_of(markdown([result]).split("<summary>The table of")[1].split("</details>")[0])


def test_the_gravest_comes_first_and_unchanged_rows_are_collapsed():
    changes = ["unchanged", "changed", "fixed", "regressed"]
    result = comparison([changed(change, k) for k, change in enumerate(changes)])
    assert [cells[-1] for cells in table(result)[1:]] == ["worse", "fixed", "changed", "unchanged"]
    shown = in_view(markdown([result]))
    assert re.findall(r"(?m)^\*\*([\w ]+):", shown) == ["New problem", "Fixed", "Changed"]
    assert "after 0 of 4" not in shown


def test_a_difference_on_the_whole_stream_is_not_shown_again_at_each_cut():
    sides = {"baseline": INTACT, "candidate": replace(INTACT, content="Hello world!")}
    shown = in_view(markdown([comparison([changed("changed", k, **sides) for k in range(5)])]))
    assert [cells[0] for cells in rows_of(shown)[1:]] == ["after all 4 events"]
    assert "The same shows at 4 more cuts." in shown


def test_a_side_effect_of_a_fix_stands_in_its_table():
    raises = replace(REPORTED, content=INTACT.content)
    rows = [
        changed("fixed", 1, baseline=SILENT),
        row(3, baseline=INTACT, candidate=raises, change="changed"),
    ]
    shown = in_view(markdown([comparison(rows)]))
    assert rows_of(shown)[2] == [
        "after 3 of 4 events (closed)",
        "completes",
        "raises `CONNECTION_CLOSED`",
    ]
    assert "It also changes 1 other cut, which diffcut counts as neither better nor worse." in shown


@pytest.mark.parametrize(
    ("content", "text"),
    [("old", 'as under "before"'), ("new", 'as under "after"'), ("odd", "unlike both others")],
)
def test_the_latest_release_is_held_against_both_builds(content, text):
    contents = {"baseline": "old", "candidate": "new", "release": content}
    sides = {side: replace(INTACT, content=value) for side, value in contents.items()}
    cells = table(comparison([changed("changed", 4, **sides)]))[1]
    assert cells[3] == f"completes; the answer is {text}"


def test_a_problem_that_was_there_before_is_collapsed():
    old = changed("still-broken", 1, ending="reset", baseline=SILENT, candidate=SILENT)
    shown, rest = markdown([comparison([changed("fixed", 1), old])]).split("<details>", 1)
    assert "reset" not in shown
    assert rest.startswith("<summary>1 problem that both builds have</summary>\n\n**Already there")


@pytest.mark.parametrize(
    ("change", "cell"),
    [
        ("flaky", "completes, or ends as if it were complete; repeats differ in the answer"),
        ("unmeasured", "could not be measured: the probe never asked for the stream"),
    ],
)
def test_a_cut_with_no_sure_result_stays_in_view(change, cell):
    shown = in_view(markdown([comparison([changed("fixed", 0), changed(change, 1)])]))
    assert rows_of(shown.split("**No sure result at 1 cut.**")[1])[1][2] == cell


def test_folds_only_the_endings_and_spellings_that_agree():
    rows = [
        changed(
            "regressed" if (spelling, ending) == ("cr", "drop") else "fixed",
            k,
            spelling=spelling,
            ending=ending,
        )
        for spelling in ("as-recorded", "lf", "cr")
        for ending in ("clean", "drop")
        for k in range(2)
    ]
    assert [(cells[0], cells[-1]) for cells in table(comparison(rows))[1:]] == [
        ("after 0–1 of 4 events (dropped), with a CR line end", "worse"),
        ("after 0–1 of 4 events (closed or dropped), as recorded or with an LF line end", "fixed"),
        ("after 0–1 of 4 events (closed), with a CR line end", "fixed"),
    ]


def test_the_stream_and_the_latest_release_appear_when_there_is_a_choice():
    rows = [
        changed("fixed", 1, release=HUNG),
        changed("fixed", 7, 90, stream="other", cuts="bytes", where="after event 1"),
    ]
    header, first, second = table(comparison(rows))
    assert header == ["the response stops", "before", "after", "latest release", "change"]
    assert first[3].startswith("hangs")
    assert second[0] == "`other`: after 7 of 90 bytes (closed): after event 1"
    assert second[3] == "not run"


def test_an_unchanged_row_is_pointed_out_when_the_release_behaves_otherwise():
    rows = [changed("unchanged", 0, release=HUNG), changed("unchanged", 1, release=INTACT)]
    _, rest = markdown([comparison(rows)]).split("1 cut at which only the latest release behaves")
    [_, cells] = rows_of(rest.split("</details>")[0])
    assert (cells[0], cells[3][:5]) == ("after 0 of 4 events (closed)", "hangs")


@pytest.mark.parametrize(("release", "is_said"), [(REPORTED, True), (HUNG, False), (None, False)])
def test_a_fix_that_is_released_already_is_owned_up_to(release, is_said):
    text = markdown([comparison([changed("fixed", 0, release=release)])])
    assert ("The latest release does not have this problem." in text) == is_said


@pytest.mark.parametrize(("change", "is_same"), [("unchanged", True), ("changed", False)])
def test_only_a_cut_that_did_not_change_reads_the_same_as_before(change, is_same):
    before = replace(REPORTED, error=Raised("AnErrorWithANameThatIsRatherLongIndeed"))
    after = before if is_same else replace(before, notes={"retries": 1})
    cells = table(comparison([changed(change, 1, baseline=before, candidate=after)]))[1]
    assert (cells[2] == "the same as before") == is_same


def test_thousands_of_cuts_with_messages_of_their_own_take_one_row():
    rows = [
        changed(
            "changed",
            k,
            5000,
            cuts="bytes",
            where=f"event {k // 50 + 1}, inside a UTF-8 character",
            candidate=replace(REPORTED, error=replace(REPORTED.error, message=f"at {k}")),
        )
        for k in range(7, 5000, 50)
    ]
    [_, cells] = table(comparison(rows))
    assert cells[0] == (
        "after 7, 57, … 4957 (100 cuts, repeating every 50) of 5,000 bytes (closed): "
        "events 1–100, inside a UTF-8 character"
    )
    assert 'its message is `"at 4957"` (after 4,957 bytes, for example)' in cells[2]


@pytest.mark.parametrize(
    ("outcome", "text"),
    [
        (Outcome("reported", error=Raised("McpError", code=-32000)), "raises `McpError`"),
        (Outcome("reported", error=Raised("ApiError", code="500")), "raises `ApiError`"),
        (Outcome("unjudged", error=Raised("E")), "raises `E`"),
        (
            Outcome("reported", settled="other"),
            'ends with no error; the probe returned `"other"`, where a whole stream gives `"done"`',
        ),
        (
            Outcome("violated", reason="group left open"),
            "breaks a rule that the probe checks: group left open",
        ),
        (Outcome("hung", reason="killed", elapsed_ms=900), "hangs (killed)"),
        (Outcome("crashed", error=Raised("E"), reason="exit 1"), "raises `E` and crashes: exit 1"),
        (
            replace(INTACT, verdict="reported", told="announced", delivered=["ERROR"]),
            'tells the caller; its last item is `"ERROR"`',
        ),
        (SILENT, 'ends as if it were complete; the answer lacks `" world"`'),
        (
            replace(INTACT, verdict="broken", content="Hello wood"),
            'gives a wrong answer; the answer is `"Hello wood"` in place of `"Hello world"`',
        ),
        (
            Outcome("altered", delivered=["a"]),
            'hands on something wrong; what it handed on has an extra item 1 (`"a"`)',
        ),
        (
            Outcome("unsaved", content=["a", "b"], saved=["a"]),
            'saves something other than it showed; what it saved lacks item 2 (`"b"`)',
        ),
    ],
)
def test_cells(outcome, text):
    assert table(sweep([row(1, build=outcome)]))[1][-1] == text


def test_a_loss_that_varies_is_given_as_an_example():
    rows = [row(k, build=replace(SILENT, content="Hello world"[: 3 * k])) for k in range(4)]
    assert table(sweep(rows))[1][1].endswith('lacks `"ld"` (after 3 events, for example)')


def test_a_broken_control_is_held_against_the_sound_one():
    broken = replace(SILENT, verdict="broken")
    result = comparison(
        [changed("fixed", 4, baseline=broken, candidate=INTACT)],
        controls=(Control("call", broken, INTACT),),
    )
    assert table(result)[1][1] == 'gives a wrong answer; the answer lacks `" world"`'


@pytest.mark.parametrize(
    ("field", "before", "after", "shown"),
    [
        ("settled", True, 1, ("returned `true`", "returned `1`")),
        ("requests", 5, 1, ("the stream 5 times", "the stream 1 time")),
        ("content", "x" * 500 + "old", "x" * 500 + "new", ("", 'xxnew"` in place of `…xx')),
        ("delivered", ["a"], ["a", "b"], ("", 'has an extra item 2 (`"b"`)')),
        ("error", Raised("E", "old"), Raised("E", "new"), ('is `"old"`', 'message is `"new"`')),
        ("error", Raised("A", code="X"), Raised("B", code="X"), ('is `"A"`', 'type is `"B"`')),
        ("error", Raised("E", code=1), Raised("E", code=2), ("code is `1`", "code is `2`")),
    ],
)
def test_a_changed_row_shows_what_changed(field, before, after, shown):
    sides = {
        "baseline": replace(INTACT, **{field: before}),
        "candidate": replace(INTACT, **{field: after}),
    }
    cells = rows_of(in_view(markdown([comparison([changed("changed", 0, **sides)])])))[1]
    assert shown[0] in cells[1]
    assert shown[1] in cells[2]


def noted(k, before, after, **fields):
    sides = {
        "baseline": replace(INTACT, notes=before),
        "candidate": replace(INTACT, notes=after, **fields),
    }
    return changed("changed", k, **sides)


def test_notes_say_where_they_changed():
    rows = [
        noted(k, {"same": 1, "x": 1}, {"same": 1, "x": True if k < 2 else 1, "y": 0})
        for k in range(3)
    ]
    text = markdown([comparison(rows)])
    assert "- `x` went from `1` to `true` at 2 of 3 cuts.\n" in text
    assert "- `y` went from unset to `0` at every cut.\n" in text
    assert "`same`" not in text


def test_a_note_with_many_values_is_counted():
    text = markdown([comparison([noted(k, {"n": 0}, {"n": k + 1}) for k in range(5)])])
    assert "The probe's note `n` differs at every cut, going for example from `0` to `1`." in text


def test_a_note_is_not_said_to_have_changed_in_an_unchanged_row():
    timed = replace(noted(0, {"took": "5 ms"}, {"took": "7 ms"}), change="unchanged")
    assert "probe's note" not in markdown([comparison([timed])])


def test_a_flaky_note_is_not_said_to_have_changed():
    assert "probe's note" not in markdown(
        [comparison([noted(0, {"n": 0}, {"n": 1}, flaky=("notes",))])]
    )
