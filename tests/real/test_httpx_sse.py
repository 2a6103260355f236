import pytest

from support.real import TEXT, column, compare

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
