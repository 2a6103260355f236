import pytest

from diffcut._judge.results import Result, Verification
from diffcut._model.records import Build, Guard, Outcome, Package, ProbeInfo, Row
from diffcut._results.saved import read, save
from support.github import USER, GitHub


@pytest.fixture(autouse=True)
def github(monkeypatch):
    """The stand-in, and an environment that leads nowhere else."""
    with GitHub() as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", USER)
        for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        monkeypatch.delenv("DIFFCUT_HEAD_SHA", raising=False)
        yield server


@pytest.fixture
def saved(tmp_path):
    """Writes a result file with one fixed cut, and returns its path."""

    def write(file="result.json", probe="chat", version="1.1.0", source=None, **fields):
        sides = {"baseline": Outcome("hung"), "candidate": Outcome("reported")}
        usual = {
            "package": Package("pypi", "sdk", "1.0.0"),
            "probe": ProbeInfo(probe),
            "baseline": Build("1.0.0"),
            "candidate": Build(version, published=False, source=source),
            "guard": Guard("newer-version"),
            "rows": [Row("call", "as-recorded", "events", "clean", 1, 4, change="fixed", **sides)],
        }
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        save(Result(**{**usual, **fields}), path)
        return path

    return write


@pytest.fixture
def verified(tmp_path):
    """Writes a file of `diffcut verify` that holds the given result files, and returns its path."""

    def write(*results, file="verify.json", **fields):
        path = tmp_path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        save(Verification(results=[*map(read, results)], **fields), path)
        return path

    return write
