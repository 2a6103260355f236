"""A wrapper of two files that catches the old exception, across the upgrade that replaces it."""

import shutil
from pathlib import Path

import pytest

import diffcut
from support.real import TEXT, column, compare, errors, sweep

pytestmark = pytest.mark.real

APPLICATIONS = Path(__file__).parent / "applications"


@pytest.mark.parametrize(
    ("probe", "old", "new", "escapes"),
    [
        ("python/probe.py", "3.13.0", "3.14.0", "APIConnectionError"),
        ("javascript/probe.mjs", "4.104.0", "5.0.0", "TypeError"),
    ],
)
def test_the_new_exception_gets_past_the_wrapper(probe, old, new, escapes):
    result = compare(APPLICATIONS / probe, old, new)

    assert errors(column(result, "baseline", "drop"))[:6] == ["AnswerInterrupted"] * 6
    assert errors(column(result, "candidate", "drop"))[:6] == [escapes] * 6
    assert column(result, "change", "drop")[:6] == ["changed"] * 6
    assert errors(column(result, "candidate")) == errors(column(result, "baseline"))
    assert column(result, "candidate")[-1].content == TEXT


def test_typescript_runs_on_a_node_that_erases_types_and_is_explained_on_another(tmp_path):
    folder = shutil.copytree(APPLICATIONS / "javascript", tmp_path / "application")
    chat, probe = folder / "app/chat.js", folder / "probe.mjs"
    typed = chat.read_text().replace("(question,", "(question: string,")
    chat.rename(chat.with_suffix(".ts")).write_text(typed)
    probe.write_text(probe.read_text().replace("chat.js", "chat.ts"))
    with pytest.raises(diffcut.MeasureError) as caught:
        sweep(probe, "5.0.0", only="drop/2", node="20")

    advised = 'requires-node = ">=22.18"'
    assert advised in caught.value.hint
    probe.write_text(probe.read_text().replace("// [tool", f"// {advised}\n// [tool"))
    assert sweep(probe, "5.0.0", only="clean/6").rows[0].build.content == TEXT
