import pytest

from support.real import TEXT, column, shared_data, sweep

pytestmark = pytest.mark.real


def test_tool_input_cut_inside_a_number_reads_as_a_smaller_one():
    cuts = column(sweep("anthropic", "2.25.0", endings="clean"), "build")

    inside, whole = cuts[6], cuts[-1]
    assert inside.content == [{"text": TEXT}, {"name": "pay", "input": {"amount": 10}}]
    assert (inside.verdict, inside.settled, inside.error) == ("reported", None, None)
    assert (whole.settled, whole.content[1]["input"]) == ("tool_use", {"amount": 1000})


def test_recorded_messages_replay():
    folder = shared_data("recordings")
    result = sweep("anthropic", "2.25.0", streams=folder / "anthropic-*", endings="clean")

    whole = [row for row in result.rows if row.is_whole]
    assert [(row.of, row.build.settled) for row in whole] == [
        (12, "end_turn"),
        (17, "end_turn"),
        (14, "tool_use"),
    ]
    assert all(row.build.verdict == "intact" and row.build.content for row in whole)
    assert (result.excluded, result.exit_code) == ((), 0)
