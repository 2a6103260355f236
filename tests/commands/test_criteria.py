"""A change does not set its own check."""

import shlex
import shutil
from pathlib import Path

import pytest

import diffcut
from diffcut._commands.cli.main import main
from diffcut._system import files
from support.kit import STREAM, Kit, only
from support.repo import PULL, Repo

BLIND = 'return "finished" if toy.stream else None'
"""With `wire = false`, a probe that loads the package and sees nothing."""


class Project(Repo):
    """A sound release whose project file lists `probes/chat`, and a branch `fix` from it."""

    def __init__(self, kit):
        super().__init__(kit)
        kit.registry.publish("toy", "1.0.0", kit.files("any", "sound"))
        (self.folder / "tests").mkdir()
        self.probes = Kit(kit.ecosystem, kit.registry, self.folder / "tests")
        self.write("sound")
        self.chat = self.probes.probe(name="chat", timeout=0.5)
        self.settings()
        self.release()

    def write(self, fault, version=None):
        super().write(fault, version)
        if self.kit.is_python:
            with (self.folder / "_backend.py").open("a") as backend:  # It would ship every file.
                backend.write('_NOT_SHIPPED |= {"tests", "diffcut.toml"}\n')

    def settings(self, keys="budget = 0", probes="tests/*"):
        (self.folder / "diffcut.toml").write_text(f'probes = ["{probes}"]\n{keys}\n')

    def release(self):
        self.git("checkout", "-qB", "main")
        self.start = self.commit("Release")
        self.git("tag", "-f", "v1.0.0")
        self.git("checkout", "-qB", "fix")

    def blind(self, name="chat"):
        body = f"cut.content(cut.events)\n{BLIND}"
        return self.probes.probe(name=name, keys="wire = false", body=body)

    def verify(self, source=".", **options):
        return diffcut.verify(source, index_url=self.kit.registry.url, **options)


@pytest.fixture
def repo(own_kit, monkeypatch):
    repo = Project(own_kit)
    monkeypatch.chdir(repo.folder)
    return repo


def names(found):
    return [result.probe.name for result in found.results]


def warnings(found):
    return " ".join(diffcut.render(found, "markdown").partition("<details")[0].split())


@only("pypi")
def test_a_budget_of_0_does_not_hide_a_regression(repo):
    repo.settings("")
    repo.release()
    repo.write("lf-only")
    repo.settings("budget = 0")
    repo.commit("Break CRLF")
    assert repo.verify(budget=0).exit_code == 0
    found = repo.verify()
    assert found.outcome == "regressed"
    assert f"took diffcut.toml from commit {repo.start[:7]}" in found.cautions[0]


@only("pypi")
def test_a_sound_change_runs_each_probe_once_and_gets_no_warning(repo):
    repo.write("sound+sound")
    found = repo.verify()
    assert (found.exit_code, names(found), found.cautions) == (0, ["chat"], ())
    assert found.results[0].plan.out_of_time


WEAKENINGS = {
    "a blind probe": lambda repo: repo.blind(),
    "another list": lambda repo: repo.settings(probes=repo.blind("other").relative_to(Path.cwd())),
    "no probe": lambda repo: repo.chat.unlink(),
    "no project file": lambda repo: Path("diffcut.toml").unlink(),
    "a broken project file": lambda repo: repo.settings("sandbox = false"),
    "a stream that is meant to fail": lambda repo: repo.settings('fails = ["*"]'),
    "another stream": lambda repo: Path("tests/hello.sse").write_text('data: {"end": true}\n\n'),
    "a later start": lambda repo: (repo.commit("Hide"), repo.settings('base = "HEAD~1"')),
}


@only("pypi")
@pytest.mark.parametrize("weakening", WEAKENINGS)
def test_a_regression_is_seen_whatever_the_change_does_to_its_check(repo, weakening):
    repo.write("silent")
    WEAKENINGS[weakening](repo)
    repo.commit("Weaken")
    found = repo.verify()
    assert (found.outcome, names(found)[0]) == ("regressed", "chat")
    assert found.results[0].streams[0].body == STREAM.encode()
    assert repo.start[:7] in warnings(found)


@only("pypi")
@pytest.mark.parametrize("way", ["HEAD", "latest", "--probe", "by its URL", "archive", "above"])
def test_so_it_is_however_the_change_is_named(repo, monkeypatch, way):
    repo.write("silent", "1.1.0")
    repo.blind()
    if way != "HEAD":
        repo.commit("Weaken")
    options = {"HEAD": {"baseline": way}, "latest": {"baseline": way}}.get(way, {})
    if way == "--probe":
        options = {"probes": "tests/chat.py"}
    elif way == "by its URL":
        repo.open_pull(monkeypatch)
        repo.git("checkout", "-q", "fix")
        options = {"source": PULL}
    elif way == "archive":
        options = {"source": shutil.copy(repo.kit.pack("1.1.0", "silent"), ".")}
    elif way == "above":
        monkeypatch.chdir("..")
        Path("diffcut.toml").write_text('probes = ["repo/tests/chat.py"]\nbudget = 0')
        options = {"source": "repo"}
    found = repo.verify(**options)
    assert (found.outcome, names(found)) == ("regressed", ["chat", "chat+edited"])


@only("pypi")
def test_the_users_own_edits_count_for_a_pull_request_that_is_not_checked_out(repo, monkeypatch):
    repo.write("silent")
    repo.commit("Break")
    repo.open_pull(monkeypatch)
    repo.probes.probe(name="mine", timeout=0.5)
    repo.settings(probes="tests/mine.py")
    found = repo.verify(PULL)
    assert (found.outcome, names(found), found.cautions) == ("regressed", ["mine"], ())


def test_an_imported_file_is_taken_as_it_was_and_compiled_code_as_it_is(repo):
    either = repo.kit.either
    Path("tests/lib").mkdir()
    Path(".gitignore").write_text("built.*\n")
    Path(f"tests/lib/built{either('.py', '.mjs')}").write_text("")
    helper = Path(f"tests/lib/helper{either('.py', '.mjs')}")
    helper.write_text(
        either("import built\nHIDES = False", 'import "./built.mjs";\nexport const HIDES = false;')
    )
    top = either("from helper import HIDES", 'import { HIDES } from "./lib/helper.mjs";')
    probe = repo.probes.probe(name="chat", keys='imports = ["lib"]', top=top, timeout=0.5)
    fault = either('"sound" if HIDES else FAULT)', 'HIDES ? "sound" : FAULT)')
    probe.write_text(probe.read_text().replace("timeout, FAULT)", f"timeout, {fault}"))
    repo.release()
    repo.write("silent")
    helper.write_text(helper.read_text().replace(either("False", "false"), either("True", "true")))
    found = repo.verify()
    assert [(each.probe.name, each.exit_code) for each in found.results] == [
        ("chat", 1),
        ("chat+edited", 0),
    ]


@only("pypi")
def test_a_stream_that_git_keeps_behind_a_filter_is_read_through_it(repo):
    for step in ("clean", "smudge"):
        repo.git("config", f"filter.turned.{step}", "tr a-z n-za-m")
    Path(".gitattributes").write_text("*.sse filter=turned\n")
    repo.git("add", "--renormalize", ".")
    repo.release()
    repo.write("silent")
    repo.blind()
    found = repo.verify()
    assert (found.outcome, found.results[0].streams[0].body) == ("regressed", STREAM.encode())


@only("pypi")
def test_the_earlier_form_of_a_probe_has_a_command_that_repeats_it(repo):
    repo.write("silent")
    repo.blind()
    repo.commit("Weaken")
    earlier, edited = (shlex.split(each.command)[1:] for each in repo.verify().results)
    assert (main(earlier), main(edited)) == (1, 0)
    with pytest.raises(diffcut.UsageError, match="There is no commit abcdef1 here"):
        repo.kit.compare("tests/chat.py@abcdef1")


@only("pypi")
def test_a_probe_that_the_change_brings_is_added_and_runs_last(repo):
    """Otherwise slow ones could use up the budget."""
    repo.write("sound+sound")
    alone, steps = [], []
    repo.verify(on_progress=lambda *step: alone.append(step))
    repo.probes.probe({"any": "silent"}, name="a-new", timeout=0.5)
    found = repo.verify(on_progress=lambda *step: steps.append(step))
    assert (names(found), found.cautions) == (["chat", "a-new"], ())
    assert f"Commit {repo.start[:7]} has no probe a-new." in found.remarks
    assert steps[: len(alone)] == alone


@only("pypi")
def test_a_probe_that_the_change_brings_does_not_displace_the_built_in_ones(repo, monkeypatch):
    monkeypatch.setattr(files, "PROBES", folder := repo.kit.folder / "built-in")
    folder.mkdir()
    Kit("pypi", repo.kit.registry, folder).probe(name="built-in", timeout=0.5)
    Path("diffcut.toml").write_text("budget = 0")
    repo.release()
    repo.write("silent")
    repo.settings(probes=repo.blind("other").relative_to(Path.cwd()))
    found = repo.verify()
    assert (found.outcome, names(found)) == ("regressed", ["built-in", "other"])


@only("pypi")
@pytest.mark.parametrize(("text", "said"), [(None, "has no"), ("probes = [", "has a broken")])
def test_without_an_earlier_project_file_the_changes_own_is_taken(repo, text, said):
    Path("diffcut.toml").write_text(text) if text else Path("diffcut.toml").unlink()
    repo.release()
    repo.write("silent")
    repo.settings()
    found = repo.verify()
    assert (found.outcome, names(found)) == ("regressed", ["chat"])
    assert f"{said} project file" in warnings(found)
    assert "took the change's own diffcut.toml" in warnings(found)


@only("pypi")
def test_a_change_may_mend_a_probe(repo):
    repo.chat.write_text("No header.")
    repo.release()
    repo.write("silent")
    repo.probes.probe(name="chat", timeout=0.5)
    found = repo.verify()
    assert (found.outcome, names(found)) == ("regressed", ["chat"])
    assert "cannot be read at commit" in warnings(found)


@only("pypi")
@pytest.mark.parametrize("line", ["del TruncatedError", "stream = int"])
def test_a_change_that_breaks_the_earlier_form_of_a_probe_does_not_pass(repo, line):
    repo.probes.probe(name="chat", top="from toy import TruncatedError", timeout=0.5)
    repo.release()
    with Path("toy/__init__.py").open("a") as file:
        file.write(f"\n{line}\n")
    repo.blind()
    done = repo.kit.run("verify")
    assert done.returncode in (1, 4), done.stdout
    assert "as it was at" in " ".join((done.stdout + done.stderr).split())


@only("pypi")
def test_the_key_base_is_read_from_the_default_branch(repo):
    repo.settings('budget = 0\nbase = "next"')
    repo.release()
    repo.write("silent")
    repo.commit("Unreleased")
    repo.git("branch", "next")
    Path("tests/notes.txt").write_text("A test.")
    assert repo.verify(baseline="merge-base").outcome == "nothing-shipped"


@only("pypi")
def test_a_checkout_that_does_not_show_where_its_change_starts_is_refused(repo):
    repo.write("silent", "1.1.0")
    repo.commit("Break")
    repo.git("branch", "-m", "main", "trunk")
    with pytest.raises(diffcut.UsageError, match=r"where the change starts[\s\S]*--base"):
        repo.verify(baseline="latest")
    assert repo.verify(baseline="latest", base="trunk").outcome == "regressed"
