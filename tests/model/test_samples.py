"""Files that released versions saved. They are never edited, and must always open whole."""

import json
from pathlib import Path

import pytest

import diffcut
from diffcut._model.records import SCHEMA
from diffcut._results import saved

SAMPLES = Path(__file__).parent.parent / "samples"


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def migrated(path):
    # Findings are computed anew, and a later release may word their titles better.
    def steady(fields):
        return {key: value for key, value in fields.items() if key not in ("title", "schema")}

    return json.loads(path.read_bytes(), object_hook=steady)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.json")), ids=lambda path: path.name)
def test_nothing_is_lost(path, tmp_path):
    """A sample of the short form has its full form beside it."""
    result, full = saved.read(path), path.with_name(path.name.replace(".short", ""))
    old = migrated(full)
    assert is_within(old, json.loads(diffcut.render(result, "json")))
    diffcut.save(result, tmp_path / "again.json")
    assert saved.read(tmp_path / "again.json") == result
    assert json.loads((tmp_path / "again.json").read_bytes())["schema"] == SCHEMA
    [first, *_] = old.get("results", [old])
    for format in ("terminal", "markdown", "html"):
        assert first["package"]["name"] in diffcut.render(result, format)


def test_every_format_version_has_samples():
    assert {path.name for path in SAMPLES.iterdir()} == {f"schema-{n + 1}" for n in range(SCHEMA)}


def test_schema_1_still_means_the_same():
    folder = SAMPLES / "schema-1"
    compared = diffcut.load(folder / "compare.json")
    assert [row.change for row in compared.rows] == (["fixed"] * 4 + ["unchanged"]) * 2
    assert (compared.exit_code, diffcut.load(folder / "sweep.json").exit_code) == (0, 1)
    bisected = diffcut.load(folder / "bisect.json")
    [flip] = bisected.flips
    # The flip's own table must say which spelling it is about, although all its rows share it.
    assert "with unescaped Unicode" in diffcut.render(bisected, "markdown").split("The two ends")[0]
    assert (flip.before, flip.after) == ("0.4.1", "0.4.2")
    merged = diffcut.load(*folder.glob("shard-*.json"))
    assert len(merged.rows) == merged.plan.size == 10


def test_schema_1_says_how_the_caller_was_told():
    result = diffcut.load(SAMPLES / "schema-1" / "swallowed.json")
    [fixed] = [row for row in result.rows if row.change == "fixed"]
    assert (fixed.baseline.verdict, fixed.candidate.told) == ("swallowed", "raised")
    assert (result.streams[0].fails, result.exit_code) == (True, 0)


def test_schema_1_holds_the_faults_of_live_servers():
    result = diffcut.load(SAMPLES / "schema-1" / "leaked.json")
    assert (result.rows[0].build.verdict, result.rows[0].build.unclosed) == ("leaked", "open")
    assert {row.build.relayed for row in result.rows if row.ending == "error"} == {True}
    assert (result.streams[1].padding, result.exit_code) == ((1, 9 * 2**20), 1)


def test_schema_1_holds_a_verification():
    found = diffcut.load(SAMPLES / "schema-1" / "verify.json")
    assert (found.outcome, [each.id for each in found.findings]) == (
        "fixed",
        ["stream-text-broken"],
    )
    assert 0 < found.coverage.ran < found.coverage.changed


def test_schema_1_holds_cuts_of_a_websocket():
    result = diffcut.load(SAMPLES / "schema-1" / "websocket.json")
    assert result.probe.transport == "websocket"
    fixed = [row.spelling for row in result.rows if row.change == "fixed"]
    assert fixed == ["as-recorded", "fragments"]
