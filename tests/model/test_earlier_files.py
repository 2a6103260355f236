"""Files of earlier releases get the typed fields that they have only as sentences."""

from pathlib import Path
from typing import get_args

import pytest

import diffcut
from diffcut._model import reasons
from diffcut._model.place import PARTS, Place
from diffcut._model.reasons import Reason, ReasonKind
from diffcut._model.records import Build, Outcome, PlanInfo
from diffcut._results.earlier_files import cause_of, place_of
from support.results import changed, comparison, row, sweep

SAMPLES = Path(__file__).parent.parent / "samples" / "schema-1"
CRASHES = {
    "its own code failed: NameError: name 'x' is not defined": "nameerror-name-x-is-not-defined",
    "the process exited with status 7": "the-process-exited-with-status",
    "the process died of a signal (Killed)": "the-process-died-of-a-signal-killed",
    "the process closed its channel": "the-process-closed-its-channel",
    "it called sys.exit(3)": "it-called-sys-exit",
    "unhandled rejection: TypeError: terminated": "unhandled-rejection-typeerror-terminated",
    "uncaught exception: Error: 'abc' is gone": "uncaught-exception-error-is-gone",
}


def reopened(result, tmp_path):
    diffcut.save(result, tmp_path / "result.json")
    return diffcut.load(tmp_path / "result.json")


@pytest.mark.parametrize(("sentence", "words"), CRASHES.items())
def test_a_crash_keeps_its_id_however_it_is_worded_now(sentence, words, tmp_path, monkeypatch):
    for kind, old in reasons._REASONS.items():
        monkeypatch.setitem(reasons._REASONS, kind, old._replace(sentence="other words {}"))
    result = reopened(sweep([row(1, build=Outcome("crashed", reason=sentence))]), tmp_path)
    assert result.rows[0].build.cause.kind != "other"
    assert [each.id for each in result.findings] == [f"clean-crashed-{words}"]


@pytest.mark.parametrize("kind", [kind for kind in get_args(ReasonKind) if kind != "other"])
def test_every_kind_of_reason_is_recognised(kind):
    sentence = str(Reason(kind, "7"))
    cause = cause_of(Outcome("hung", reason=sentence))
    assert (cause.kind, str(cause)) == (kind, sentence)


def test_a_probes_own_words_are_never_taken_for_a_reason():
    assert cause_of(Outcome("violated", reason="it had to be killed")) is None


@pytest.mark.parametrize("part", [None, *(part for part in PARTS if part != "bom")])
def test_every_place_is_recognised(part):
    relations = [("before", 1), ("in", 12), ("after", 3), ("unterminated", 0)]
    places = [Place("start"), Place("start", part="bom"), *(Place(*it, part) for it in relations)]
    assert [place_of(str(place)) for place in places] == places
    assert place_of("somewhere else") is place_of(None) is None


def test_the_byte_cuts_of_a_sample_get_their_places():
    rows = [row for row in diffcut.load(SAMPLES / "splits.json").rows if row.where]
    assert rows
    assert [str(row.place) for row in rows] == [row.where for row in rows]


def test_a_baseline_from_history_and_what_was_not_tried_are_recognised(tmp_path):
    baseline = Build("2.5.0", False, "the merge base with main", "a" * 40)
    plan = PlanInfo(untried=("the ending error, as the probe's header has no error_event",))
    result = reopened(comparison([changed("fixed", 1)], baseline=baseline, plan=plan), tmp_path)
    assert (result.baseline.start, result.candidate.start) == ("merge-base", None)
    assert result.plan.untried_names == ("error",)
