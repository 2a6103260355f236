"""Running the built-in probes on real packages, in a way that no new release can change."""

from pathlib import Path

import pytest

import diffcut

FROZEN = {"as_of": "2026-12-24", "allow_stale": True}
TEXT = "Grüße\u2028aus\u0085東京 🌍"
"""What the built-in streams say."""

_DATA = Path(__file__).parents[3] / "shared" / "data"


def compare(probe, baseline, candidate, **options):
    return diffcut.compare(probe, baseline=baseline, candidate=candidate, **FROZEN | options)


def sweep(probe, version, **options):
    result = diffcut.sweep(probe, build=version, **FROZEN | options)
    assert result.build.version == version
    return result


def column(result, side, ending="clean", spelling="as-recorded"):
    """One side's outcomes, so that index k is the cut at k."""
    rows = [row for row in result.rows if (row.ending, row.spelling) == (ending, spelling)]
    assert [row.k for row in rows] == list(range(rows[0].of + 1))
    return [getattr(row, side) for row in rows]


def verdicts(outcomes):
    return [outcome.verdict for outcome in outcomes]


def errors(outcomes):
    return [outcome.error and outcome.error.type for outcome in outcomes]


def shared_data(name):
    """Other people's files, which are kept beside the repository."""
    if not (_DATA / name).exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return _DATA / name
