import pytest

from support.real import TEXT, column, compare, sweep

pytestmark = pytest.mark.real


def test_0_4_2_stops_cutting_text_at_a_raw_line_separator(tmp_path):
    (tmp_path / "text.sse").write_bytes(f"data: {TEXT}\n\n".encode())
    result = compare("httpx-sse", "0.4.1", "0.4.2", streams=tmp_path / "text.sse", endings="clean")

    whole = result.rows[-1]
    assert (whole.baseline.content, whole.baseline.error) == (["Grüße"], None)
    assert whole.candidate.content == [TEXT]
    assert (whole.baseline.verdict, whole.change) == ("broken", "fixed")


def test_the_raw_unicode_spelling_finds_it_in_a_stream_of_escapes():
    result = compare("httpx-sse", "0.4.1", "0.4.2", spellings="raw-unicode", endings="clean")

    assert column(result, "change") == ["unchanged"] * 6
    assert column(result, "change", spelling="raw-unicode")[-1] == "fixed"
    assert result.exit_code == 0


def test_a_thorough_comparison_is_one_fix_and_two_old_problems():
    result = compare("httpx-sse", "0.4.1", "0.4.3", thorough=True)

    assert [(each.id, each.change, each.title) for each in result.findings] == [
        ("raw-unicode-broken", "fixed", "A raw U+2028 cuts the data short"),
        ("bom-broken", "still-broken", "A byte order mark loses the first event"),
        ("gzip-members-broken", "still-broken", "Gzip in several members loses events"),
    ]


@pytest.mark.parametrize(
    ("probe", "version"), [("httpx-sse:fields", "0.4.3"), ("eventsource-parser:fields", "4.1.3")]
)
def test_a_sound_reader_ignores_the_lines_that_it_must(probe, version):
    whole = column(sweep(probe, version, endings="clean"), "build")[-1]

    assert [item["data"] for item in whole.delivered] == [
        "first",
        "two\nlines",
        " one space: kept",
        "last",
    ]
    assert [item["id"] for item in whole.delivered] == ["1", "2", "", "4"]
