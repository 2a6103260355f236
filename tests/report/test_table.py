import pytest
from msgspec.structs import replace

from diffcut._model.result import Control, Outcome, Raised
from diffcut._report.formats.markdown import markdown
from support.results import HUNG, INTACT, REPORTED, SILENT, changed, comparison, row, sweep


def table(result):
    """The rows that are not collapsed, the header first."""
    lines = markdown([result]).split("<details>")[0].splitlines()
    rows = [line[2:-2].split(" | ") for line in lines if line.startswith("|")]
    return rows[:1] + rows[2:]


def test_regressions_come_first_and_unchanged_rows_are_collapsed():
    changes = ["unchanged", "changed", "fixed", "regressed"]
    result = comparison([changed(change, k) for k, change in enumerate(changes)])
    assert [cells[-1] for cells in table(result)[1:]] == ["regressed", "fixed", "changed"]
    assert "| 0 | clean | intact | intact | unchanged |" in markdown([result]).split("<details>")[1]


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
    assert [[*cells[:3], cells[-1]] for cells in table(comparison(rows))] == [
        ["spelling", "cut", "ending", ""],
        ["cr", "0–1", "drop", "regressed"],
        ["as-recorded, lf", "0–1", "clean, drop", "fixed"],
        ["cr", "0–1", "clean", "fixed"],
    ]


def test_columns_appear_when_they_vary():
    rows = [
        changed("fixed", 1, release=HUNG),
        changed("fixed", 7, 90, stream="other", cuts="bytes", where="after event 1"),
    ]
    header, first, second = table(comparison(rows))
    assert header == [
        "stream",
        "kind",
        "cut",
        "where",
        "ending",
        "before",
        "after",
        "latest release",
        "",
    ]
    assert first[7].startswith("hung")
    assert [*second[:4], second[7]] == ["`other`", "bytes", "7", "after event 1", "not run"]


def test_an_unchanged_row_shows_when_the_release_behaves_otherwise():
    rows = [changed("unchanged", 0, release=HUNG), changed("unchanged", 1, release=INTACT)]
    assert [cells[0] for cells in table(comparison(rows))] == ["cut", "0"]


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
    assert cells[0] == "7, 57, … 4957 (100 cuts, repeating every 50)"
    assert cells[1] == "events 1–100, inside a UTF-8 character"
    assert 'e.g. at 4957 message `"at 4957"`' in cells[4]


@pytest.mark.parametrize(
    ("outcome", "text"),
    [
        (Outcome("reported", error=Raised("McpError", code=-32000)), "reported: `McpError`"),
        (Outcome("reported", error=Raised("ApiError", code="500")), "reported: `ApiError`"),
        (Outcome("reported", settled="other"), 'reported: settled `"other"`'),
        (Outcome("violated", reason="group left open"), "violated: group left open"),
        (Outcome("hung", reason="killed", elapsed_ms=900), "hung: killed, ~900 ms"),
        (Outcome("crashed", error=Raised("E"), reason="exit 1"), "crashed: `E`, exit 1"),
        (
            replace(INTACT, verdict="reported", delivered=["ERROR"]),
            'reported: ended with `"ERROR"`',
        ),
        (SILENT, 'silent: lost `" world"`'),
        (
            replace(INTACT, verdict="broken", content="Hello wood"),
            'broken: `"Hello wood"` in place of `"Hello world"`',
        ),
        (Outcome("altered", delivered=["a"]), 'altered: item 1 is extra: `"a"`'),
        (Outcome("unsaved", content=["a", "b"], saved=["a"]), 'unsaved: saving lost `["b"]`'),
    ],
)
def test_cells(outcome, text):
    assert table(sweep([row(1, build=outcome)]))[1][-1] == text


def test_a_loss_that_varies_is_given_as_an_example():
    rows = [row(k, build=replace(SILENT, content="Hello world"[: 3 * k])) for k in range(4)]
    assert table(sweep(rows))[1] == ["0–3", "clean", 'silent: e.g. at 3 lost `"ld"`']


def test_a_broken_control_is_held_against_the_sound_one():
    broken = replace(SILENT, verdict="broken")
    result = comparison(
        [changed("fixed", 4, baseline=broken, candidate=INTACT)],
        controls=(Control("call", broken, INTACT),),
    )
    assert table(result)[1][2] == 'broken: lost `" world"`'


@pytest.mark.parametrize(
    ("field", "before", "after", "shown"),
    [
        ("settled", True, 1, ("settled `true`", "settled `1`")),
        ("requests", 5, 1, ("requests `5`", "requests `1`")),
        ("content", "x" * 500 + "old", "x" * 500 + "new", ('xxold"`', 'xxnew"`')),
        ("delivered", ["a"], ["a", "b"], ('delivered `["a"]`', 'delivered `["a","b"]`')),
        ("error", Raised("E", "old"), Raised("E", "new"), ('message `"old"`', 'message `"new"`')),
        ("error", Raised("A", code="X"), Raised("B", code="X"), ('type `"A"`', 'type `"B"`')),
        ("error", Raised("E", code=1), Raised("E", code=2), ("code `1`", "code `2`")),
    ],
)
def test_a_changed_row_shows_what_changed(field, before, after, shown):
    sides = {
        "baseline": replace(INTACT, **{field: before}),
        "candidate": replace(INTACT, **{field: after}),
    }
    cells = table(comparison([changed("changed", 0, **sides)]))[1]
    assert shown[0] in cells[2]
    assert shown[1] in cells[3]


def noted(k, before, after, **fields):
    sides = {
        "baseline": replace(INTACT, notes=before),
        "candidate": replace(INTACT, notes=after, **fields),
    }
    return changed("changed", k, **sides)


def test_notes_say_where_they_changed():
    rows = [
        noted(k, {"same": 1, "x": 1}, {"same": 1, "x": True if k < 2 else 1, "y": None})
        for k in range(3)
    ]
    text = markdown([comparison(rows)])
    assert "- `x` went from `1` to `true` at 2 of 3 cuts (clean: 0–1).\n" in text
    assert "- `y` went from unset to `null` at every cut.\n" in text
    assert "`same`" not in text


def test_a_note_with_many_values_is_counted():
    text = markdown([comparison([noted(k, {"n": 0}, {"n": k + 1}) for k in range(5)])])
    assert "Also changed: `n` differs at every cut, e.g. from `0` to `1`." in text


def test_a_note_is_not_said_to_have_changed_in_an_unchanged_row():
    timed = replace(noted(0, {"took": "5 ms"}, {"took": "7 ms"}), change="unchanged")
    assert "Also" not in markdown([comparison([timed])])


def test_a_flaky_note_is_not_said_to_have_changed():
    assert "Also" not in markdown([comparison([noted(0, {"n": 0}, {"n": 1}, flaky=("notes",))])])
