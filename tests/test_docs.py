"""The manual says what the program does."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from diffcut._commands.options import SPECS
from diffcut._probe import header
from support.kit import DIFFCUT

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FROZEN = ["--as-of", "2026-12-24", "--allow-stale"]


def text(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_option_and_header_key_is_documented():
    assert [it.flag for it in SPECS.values() if f"`{it.flag}" not in text("commands.md")] == []
    assert [key for key in header._KEYS if f"`{key}`" not in text("probes.md")] == []


@pytest.mark.real
def test_the_guide_leads_to_its_table(tmp_path):
    guide = text("guide.md")
    new, sweep, compare = (shlex.split(block)[1:] for block in blocks(guide, "sh"))
    (tmp_path / "hello.jsonl").write_text(*blocks(guide, "json"))
    subprocess.run([*DIFFCUT, *new], cwd=tmp_path, check=True)
    (tmp_path / "probe.py").write_text(*blocks(guide, "python"))
    subprocess.run([*DIFFCUT, *sweep, "--build", "0.4.3", *FROZEN], cwd=tmp_path, check=True)
    compare[compare.index("latest")] = "0.4.3"
    report = subprocess.check_output([*DIFFCUT, *compare, *FROZEN], cwd=tmp_path, text=True)
    quoted = re.findall(r"(?m)^> (.+)", guide)
    assert quoted[0].startswith("**Fixes 1 problem and adds none.**")
    assert [line for line in quoted if line.split(" (latest)")[0] not in report] == []


@pytest.mark.real
def test_the_readmes_first_command_gives_the_comment_that_it_shows(tmp_path):
    readme = PAGES[0].read_text("utf-8")
    words = shlex.split(
        blocks(readme, "sh")[0].rpartition("/diffcut ")[2].replace("latest", "0.4.3")
    )
    report = subprocess.check_output([*DIFFCUT, *words, *FROZEN], cwd=tmp_path, text=True)
    first, *lines, folded = re.findall(r"(?m)^> (.+)", readme)
    assert report.startswith(first.removesuffix(" (latest)"))
    assert [line for line in (*lines, *folded.split("▸ ")) if line.strip() not in report] == []


@pytest.mark.real
def test_the_javascript_example_runs(tmp_path):
    (tmp_path / "probe.mjs").write_text(*blocks(text("probes.md"), "js"))
    (tmp_path / "hello.sse").write_text("data: 1\n\ndata: 2\n\n")
    argv = [*DIFFCUT, "sweep", "probe.mjs", "--build", "4.1.3", *FROZEN]
    assert "No defect" in subprocess.check_output(argv, cwd=tmp_path, text=True)


@pytest.mark.real
def test_the_websocket_example_runs(tmp_path):
    (tmp_path / "probe.py").write_text(*blocks(text("transports.md"), "python"))
    argv = [*DIFFCUT, "sweep", "probe.py", "--build", "17.4", *FROZEN]
    assert "No defect" in subprocess.check_output(argv, cwd=tmp_path, text=True)
