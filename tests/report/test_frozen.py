"""What is concluded from each sample result, and how that reads, word for word.

After a change that is meant to alter these, run the test with REWRITE=1 and review the diff.
"""

import os
from pathlib import Path

import pytest

import diffcut

TESTS = Path(__file__).parent.parent
SAMPLES = TESTS / "samples" / "schema-1"
NAMES = sorted({path.stem.rstrip("-12") for path in SAMPLES.glob("*.json")})


def conclusion(saved):
    lines = [f"exit code: {saved.exit_code}", f"outcome: {getattr(saved, 'outcome', None)}"]
    for finding in saved.findings:
        lines.append(f"{finding.change} {finding.id}: {finding.title}")
        lines += [f"  {'*' if row == finding.example else '-'} {row}" for row in finding.rows]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_reads_as_before(name):
    saved = diffcut.load(*SAMPLES.glob(f"{name}*.json"))
    parts = {
        "conclusion": conclusion(saved),
        "markdown": diffcut.render(saved, "markdown"),
        "terminal": diffcut.render(saved, "terminal"),
    }
    text = "".join(f"======== {title}\n{part}\n" for title, part in parts.items())
    frozen = TESTS / "report" / "frozen" / f"{name}.txt"
    if os.environ.get("REWRITE"):
        frozen.write_text(text, encoding="utf-8")
    assert text == frozen.read_text(encoding="utf-8")
