import pytest

from support.real import TEXT, column, errors, sweep

pytestmark = pytest.mark.real


@pytest.mark.parametrize("version", ["7.0.118", "7.1.5"])
def test_cut_parts_raise_before_any_text_and_finish_as_other_after_it(version):
    result = sweep("vercel-ai", version, thorough=True)

    cuts = column(result, "build")
    assert errors(cuts) == ["AI_NoOutputGeneratedError"] * 3 + [None] * 5
    assert [cut.notes["onFinish"] for cut in cuts] == [False] * 3 + [True] * 5
    assert [cut.settled for cut in cuts[3:]] == ["other"] * 4 + ["stop"]
    assert cuts[-1].saved == TEXT
    assert result.exit_code == 0


def test_a_cut_over_http_finishes_as_error():
    result = sweep("vercel-ai-http", "7.1.5")

    assert [cut.settled for cut in column(result, "build")] == ["error"] * 4 + ["stop"] * 2
    assert result.exit_code == 0
