"""Which files the header key `imports` takes."""

import json
import os
from pathlib import Path

import pytest

from diffcut._common import limits
from diffcut._probe.imports import counted
from diffcut._probe.loading import load_probe
from support.inputs import refusal, write_probe
from support.kit import run

SAMPLES = sorted((Path(__file__).parents[1] / "samples").glob("*/*.json"))


def names(folder, imports='["."]', name="probe.py"):
    probe = load_probe(write_probe(folder, f"events = [1]\nimports = {imports}", name=name))
    return [name for name, _ in counted(probe.imports)]


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


def test_code_and_data_count_and_what_tools_made_does_not(tmp_path, monkeypatch):
    kept = ["app/chat.py", "app/prompt.md", "dist/chat.js", "settings.json"]
    write(tmp_path, *kept, ".env", ".git/HEAD", "app/__pycache__/chat.pyc", "web/node_modules/a.js")
    write(tmp_path, "env/pyvenv.cfg", "env/a.py", "conda/conda-meta/a", "target/CACHEDIR.TAG")
    write(tmp_path, "app.egg-info/PKG-INFO", "run.log", "result.json.xz", "store/a.py")
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(tmp_path / "store"))
    (tmp_path / "app/__init__.py").touch()
    (tmp_path / "report.md").touch()
    assert names(tmp_path) == ["app/__init__.py", *kept]


def test_results_and_reports_do_not_count(tmp_path):
    for sample in SAMPLES:
        (tmp_path / sample.name).write_bytes(sample.read_bytes())
    for form in ("terminal", "markdown", "html", "json"):
        for kind in ("bisect", "verify"):
            report = run("report", tmp_path / f"{kind}.json", "--format", form).stdout
            assert report
            (tmp_path / f"{kind}-{form}.txt").write_text(report)
    (tmp_path / "notes.md").write_text("Run diffcut sweep before a release.")
    assert names(tmp_path) == ["notes.md"]


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_a_report_made_as_of_a_date_does_not_count(tmp_path, form):
    saved = json.loads(next(each for each in SAMPLES if each.stem == "bisect").read_bytes())
    saved["runtime"]["as_of"] = "2026-12-24"
    (tmp_path / "result.json").write_text(json.dumps(saved))
    report = run("report", tmp_path / "result.json", "--format", form).stdout
    assert "2026-12-24" in report
    (tmp_path / "report.txt").write_text(report)
    (tmp_path / "notes.md").write_text("It was installed with uv, diffcut 0.1.0 and no more.")
    assert names(tmp_path) == ["notes.md"]


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    write(tmp_path, "app/a.py", "shared/b.py")
    for name, target in {"again": ".", "gone": "nowhere", "own": "own", "lib": "../shared"}.items():
        (tmp_path / "app" / name).symlink_to(target)
    os.mkfifo(tmp_path / "app/pipe")
    assert names(tmp_path, '["app"]') == ["app/a.py", "app/lib/b.py"]


def test_the_manifest_above_a_javascript_folder_counts(tmp_path):
    write(tmp_path, "package.json", "web/src/a.js", "web/other.js")
    assert names(tmp_path / "web", '["src"]', "p.mjs") == ["../package.json", "src/a.js"]


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        ('["ap"]', "There is no folder at 'ap'"),
        ('["a\\u0000"]', "There is no folder"),
        ('"app"', "Give an array of strings"),
        ('["node_modules/sdk"]', "holds installed packages"),
        ('["env"]', "holds installed packages"),
        ('["app"]\ncalls.b.imports = []', "Unknown key 'imports'"),
    ],
)
def test_a_wrong_entry_is_refused(tmp_path, imports, expected):
    write(tmp_path, "app/a.py", "node_modules/sdk/a.js", "env/pyvenv.cfg")
    assert expected in refusal(names, tmp_path, imports)


@pytest.mark.parametrize("limit", ["IMPORTED_FILES", "IMPORTED_BYTES"])
def test_too_much_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    write(tmp_path, "a.py", "b.py")
    assert names(tmp_path) == ["a.py", "b.py"]
    write(tmp_path, "data/c.csv")
    assert "reached at data/c.csv" in refusal(names, tmp_path)
