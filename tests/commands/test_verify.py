"""`diffcut verify` on changes to the toy, in real repositories."""

import json
import shlex
import signal
import subprocess
import time

import pytest
from msgspec.structs import replace

import diffcut
from diffcut._commands.cli.main import main
from diffcut._runner import measurement
from diffcut._system import files
from support.kit import only, rows, run
from support.repo import PULL, Repo

UNUSED = {
    "pypi": "\n\ndef unused(value):\n    doubled = value * 2\n    return doubled\n",
    "npm": "\nexport function unused(value) {\n  const doubled = value * 2;\n  return doubled;\n}\n",
}


@pytest.fixture
def kit(own_kit):
    own_kit.registry.publish("toy", "1.0.0", own_kit.files("any", "silent"))
    return own_kit


@pytest.fixture
def repo(kit):
    """A checkout on the branch `fix`, which starts at the release."""
    repo = Repo(kit)
    repo.git("checkout", "-qb", "fix")
    return repo


def verify(kit, source, probe=None, **options):
    options = {"probes": probe or kit.probe(timeout=0.5), "budget": 0, **options}
    return diffcut.verify(source, index_url=kit.registry.url, **options)


def edit(repo, old, new):
    path = repo.folder / repo.kit.module("toy")
    text = path.read_text(encoding="utf-8")
    assert not old or old in text
    path.write_text(text.replace(old, new, 1) if old else text + new, encoding="utf-8")


def outcome(found):
    """With the exit code, and the exit code under --expect-fix."""
    return found.outcome, found.exit_code, replace(found, expect_fix=True).exit_code


@pytest.mark.quick
def test_a_fix_is_measured_alone_on_the_release_and_saved_in_one_file(kit, repo, monkeypatch):
    repo.write("sound")
    repo.commit("Fix")
    repo.git("checkout", "-q", "main")
    repo.open_pull(monkeypatch)
    path, probe = kit.folder / "found.json", kit.probe()
    done = kit.run("verify", PULL, "--probe", probe, "--budget=0", "--expect-fix", "--output", path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(
        "Fixes 1 problem. The search ran out of time.\ntoy 1.0.0 (latest)"
    )
    saved = json.loads(path.read_text(encoding="utf-8"))
    [result] = saved["results"]
    assert (saved["outcome"], result["guard"]["order"]) == ("fixed", "isolated")
    assert [(each["id"], each["change"]) for each in result["findings"]] == [
        ("early-end-silent", "fixed")
    ]
    assert {"changed", "ran", "missed"} <= result["coverage"].keys()
    again = run("report", path)
    assert (again.returncode, again.stdout) == (0, done.stdout)
    diffcut.save(diffcut.load(path), copy := kit.folder / "copy.json")
    assert copy.read_bytes() == path.read_bytes()


@only("pypi")
@pytest.mark.quick
def test_a_regression_exits_1(kit, repo):
    repo.write("exits")
    assert outcome(verify(kit, repo.folder)) == ("regressed", 1, 1)


@only("pypi")
def test_a_fix_of_some_cuts_does_not_meet_the_expectation(kit, repo):
    edit(
        repo,
        "        _cut_short(url, timeout, on_cut or fault)",
        '        _cut_short(url, timeout, "sound" if last_id == "1" else fault)',
    )
    found = verify(kit, repo.folder)
    assert outcome(found) == ("fixed", 0, 1)
    assert {name.rpartition("/")[2] for name in found.findings[0].remaining} == {"0", "2"}


@only("pypi")
def test_the_search_finds_a_fix_that_the_probes_own_plan_misses(kit, repo):
    """An old defect that the change leaves alone does not count against it."""
    kit.registry.publish("toy", "1.1.0", kit.files("any", "lf-only+silent"))
    kit.registry.publish("toy", "1.2.0", kit.files("any", "sound+silent"))
    assert verify(kit, "latest").outcome not in ("fixed", "regressed")
    steps = []
    found = verify(kit, "latest", budget=None, on_progress=lambda *step: steps.append(step))
    assert outcome(found) == ("fixed", 0, 0)
    assert found.findings[0].id.startswith("crlf-broken")
    assert "early-end-silent" in [
        each.id for each in found.findings if each.change == "still-broken"
    ]
    [result] = found.results
    assert (result.baseline.version, result.candidate.version) == ("1.1.0", "1.2.0")
    assert [row.k for row in rows(result, spelling="crlf", cuts="events")] == [*range(5)]
    assert not [text for text in result.plan.untried if "budget" in text]
    assert [done for done, _ in steps] == sorted({done for done, _ in steps})
    cuts = [row for row in result.rows if not (row.edit_kind and row.is_complete)]
    replays = len(cuts) + sum(result.plan.edits.values())
    assert steps[-1] == (replays, replays)

    argv = [*shlex.split(result.command)[1:], "--only", found.findings[0].example]
    assert main([*argv, "--output", str(path := kit.folder / "one.json")]) == 0
    assert [(row.id, row.change) for row in diffcut.load(path).rows] == [
        (found.findings[0].example, "fixed")
    ]


@only("pypi")
def test_a_spent_budget_is_owned_up_to(kit, repo):
    repo.write("sound")
    [result] = verify(kit, repo.folder).results
    assert {row.ending for row in result.rows} == {"clean", "drop"}
    assert "the ending reset, as the budget of 0 s was spent" in result.plan.untried
    assert result.plan.out_of_time


@only("pypi")
def test_a_cut_that_outlasts_the_budget_is_given_up(kit, repo, monkeypatch):
    monkeypatch.setattr(measurement, "_LAST_SECONDS", 0)
    monkeypatch.setattr(measurement.Budget, "left", property(lambda _: 2))
    edit(repo, "", UNUSED["pypi"])
    probe = kit.probe(keys="edits = false", then="while cut.timeout >= 30: pass", timeout=0.3)
    [result] = verify(kit, repo.folder, probe, budget=5).results
    assert (rows(result, spelling="large"), result.plan.out_of_time) == ([], True)
    assert "large" in result.plan.untried_names


@only("pypi")
def test_a_package_with_no_probe_gets_the_command_that_fits_it(kit, repo):
    fields = "choices delta content finish_reason object created chat completion chunk"
    for name, text in {"minor": "A = 1\n", "major": f"FIELDS = '{fields}'\n"}.items():
        files = {f"{name}/{each}.py": text for each in ("a", "b")[: 1 + (name == "major")]}
        kit.support.write_project(repo.folder / "packages" / f"{len(text)}", name, "1.0", files)
    with pytest.raises(diffcut.UsageError) as refusal:
        diffcut.verify(repo.folder, index_url=kit.registry.url)
    assert "diffcut new pypi:major --stream stock:openai-chat --output" in refusal.value.hint


@only("pypi")
def test_another_request_is_a_change_that_is_not_judged(kit, repo):
    edit(repo, '(fault.startswith("resumes") and attempt < 1)', "(last_id is None and attempt < 1)")
    assert outcome(verify(kit, repo.folder)) == ("changed", 0, 1)


def test_lines_that_ran_and_changed_nothing_are_told_from_lines_that_never_ran(kit, repo):
    edit(repo, "", UNUSED[kit.ecosystem])
    found = verify(kit, repo.folder)
    assert outcome(found) == ("not-reached", 0, 1)
    assert (found.coverage.ran, found.coverage.functions) == (0, ("unused",))
    edit(repo, '"POST"', '"post".upper()' if kit.is_python else '"post".toUpperCase()')
    found = verify(kit, repo.folder)
    assert outcome(found) == ("no-change", 0, 1)
    assert found.coverage.ran > 0
    assert found.coverage.functions == ("unused",)


@pytest.mark.parametrize("has_probe", [True, False])
def test_a_change_to_tests_alone_ships_nothing(kit, repo, has_probe):
    repo.git("checkout", "-q", "main")
    (repo.folder / ".npmignore").write_text("tests\n")
    repo.commit("Ship no tests")
    repo.git("checkout", "-qB", "fix")
    (repo.folder / "tests").mkdir()
    (repo.folder / "tests" / "notes.txt").write_text("A test.\n")
    repo.commit("Test")
    found = verify(kit, repo.folder, baseline="merge-base", probes=[kit.probe()] * has_probe)
    assert (*outcome(found), found.results) == ("nothing-shipped", 0, 1, [])
    diffcut.save(found, path := kit.folder / "found.json")
    assert diffcut.load(path).outcome == "nothing-shipped"


@only("pypi")
def test_a_probe_that_fails_on_the_candidate_is_never_no_change(kit, repo):
    edit(repo, "", "\nNEW = True\n")
    body = """
        try:
            cut.content("".join(toy.stream(cut.url, cut.timeout, "sound")))
        except toy.TruncatedError:
            if hasattr(toy, "NEW"):
                misspelled
            raise
    """
    found = verify(kit, repo.folder, kit.probe(body=body))
    assert outcome(found) == (None, 4, 4)


@only("pypi")
def test_a_fault_that_the_probe_itself_cannot_take_is_listed_as_not_tried(kit, repo):
    edit(repo, "", UNUSED["pypi"])
    probe = kit.probe(
        timeout=0.5,
        then="",
        body="""
        for item in toy.stream(cut.url, cut.timeout, "sound"):
            if cut.aborted:
                misspelled
            cut.deliver(item)
        return "finished"
    """,
    )
    found = verify(kit, repo.folder, probe, budget=None)
    assert outcome(found) == ("not-reached", 0, 1)
    untried = " ".join(found.results[0].plan.untried)
    assert "some cuts with the ending abort, where on both builds the probe failed" in untried


@only("pypi")
def test_a_change_that_conflicts_with_the_release_is_measured_on_its_merge_base(kit, repo):
    repo.git("checkout", "-q", "main")
    repo.write("exits")
    start = repo.commit("Unreleased")
    repo.git("checkout", "-qB", "fix")
    repo.write("sound")
    found = verify(kit, repo.folder)
    [result] = found.results
    assert (found.outcome, result.baseline.commit, result.release.version) == (
        "fixed",
        start,
        "1.0.0",
    )
    assert "conflicts" in found.remarks[0]


@only("pypi")
@pytest.mark.parametrize("place", ["on import", "at a cut"])
def test_a_fix_that_needs_unreleased_code_is_not_called_a_regression(kit, repo, place):
    repo.git("checkout", "-q", "main")
    (repo.folder / "toy" / "errors.py").write_text("class CutError(Exception):\n    pass\n")
    repo.commit("Unreleased")
    repo.git("checkout", "-qB", "fix")
    needs = "from toy.errors import CutError\n"
    edit(repo, "import codecs\n", "import codecs\n" + needs * (place == "on import"))
    edit(repo, "    soured, state", f"    {needs}    raise CutError\n    soured, state")
    found = verify(kit, repo.folder)
    assert outcome(found) == ("fixed", 0, 0)
    assert "against the merge base" in found.cautions[0]


@only("pypi")
def test_a_true_regression_stays_one_on_a_branch_ahead_of_the_release(kit, repo):
    repo.git("checkout", "-q", "main")
    repo.commit("Unreleased")
    repo.git("checkout", "-qB", "fix")
    repo.write("exits")
    found = verify(kit, repo.folder)
    assert (found.outcome, found.cautions, found.results[0].baseline.published) == (
        "regressed",
        (),
        True,
    )


@only("pypi")
def test_the_main_branch_is_compared_with_the_latest_release(kit, repo):
    repo.git("checkout", "-q", "main")
    repo.write("sound")
    repo.commit("Fix")
    found = verify(kit, repo.folder)
    assert (found.outcome, found.results[0].guard.order) == ("fixed", "contains-release")


@only("pypi")
def test_the_guard_refuses_as_it_does_for_compare(kit, repo):
    kit.publish("2.0.0")
    kit.publish("3.0.0")
    with pytest.raises(diffcut.GuardError, match="stale"):
        verify(kit, "2.0.0")
    with pytest.raises(diffcut.GuardError, match="older"):
        verify(kit, "2.0.0", baseline="latest")
    with pytest.raises(diffcut.GuardError, match="same contents"):
        verify(kit, "latest", baseline="3.0.0")
    assert verify(kit, "2.0.0", allow_stale=True).outcome == "fixed"


@pytest.fixture
def built_in(kit, tmp_path, monkeypatch):
    """The toy's probes as the only built-in ones."""
    monkeypatch.setattr(files, "PROBES", folder := tmp_path / "built-in")
    folder.mkdir()
    return type(kit)(kit.ecosystem, kit.registry, folder)


@only("pypi")
def test_a_patch_and_an_archive_find_their_probes(kit, repo, built_in):
    built_in.probe(name="toy-text")
    repo.write("sound")
    (patch := kit.folder / "fix.patch").write_bytes(
        subprocess.check_output(["git", "diff"], cwd=repo.folder)
    )
    found = verify(kit, None, patch=patch, probes=())
    assert (found.outcome, found.results[0].candidate.patch) == ("fixed", "fix.patch")
    assert verify(kit, kit.pack("2.0.0"), probes=()).outcome == "fixed"
    with pytest.raises(diffcut.UsageError, match=r"Cannot tell which package[\s\S]*--probe"):
        verify(kit, "latest", probes=())


@only("pypi")
def test_two_releases_are_verified_without_git(kit, monkeypatch):
    kit.registry.publish("toy", "2.0.0", kit.files("any", "sound"))
    with_git = verify(kit, "2.0.0", baseline="1.0.0")
    monkeypatch.setenv("PATH", "/nowhere")
    found = verify(kit, "2.0.0", baseline="1.0.0")
    assert (found.outcome, found.coverage) == ("fixed", with_git.coverage)
    assert found.coverage.on_import


@only("pypi")
def test_a_chosen_probe_that_does_not_fit_is_named_and_a_given_one_is_refused(kit, repo, built_in):
    repo.write("sound")
    built_in.probe(name="fits")
    unfit = built_in.probe(name="unfit", top="from toy import gone")
    found = verify(kit, repo.folder, probes=())
    assert (found.outcome, [each.probe for each in found.unfit]) == ("fixed", ["unfit"])
    with pytest.raises(diffcut.MeasureError, match="unfit does not load"):
        verify(kit, repo.folder, probes=[unfit, kit.probe()])


@only("pypi")
def test_a_chosen_probe_that_only_the_candidate_breaks_is_not_left_out(kit, repo, built_in):
    built_in.probe(name="fits")
    built_in.probe(name="needs-state", top="from toy import TruncatedError")
    edit(repo, "", "\ndel TruncatedError\n")
    with pytest.raises(
        diffcut.MeasureError, match=r"needs-state does not load[\s\S]*cause in the change"
    ):
        verify(kit, repo.folder, probes=())


@only("pypi")
@pytest.mark.parametrize(
    ("name", "table"), [("diffcut.toml", ""), ("pyproject.toml", "[tool.diffcut]\n")]
)
def test_the_projects_probes_come_before_the_built_in_ones(
    kit, repo, built_in, monkeypatch, name, table
):
    built_in.probe(name="built-in")
    kit.probe(name="own-a"), kit.probe(name="own-b")
    repo.write("sound")
    monkeypatch.chdir(kit.folder)
    (kit.folder / name).write_text(f'{table}probes = ["own-*.py"]\n')
    found = verify(kit, repo.folder, probes=())
    assert [result.probe.name for result in found.results] == ["own-a", "own-b"]
    for text, message in (
        ('probs = ["a"]', "Did you mean 'probes'"),
        ('probes = ["x*"]', "No file matches"),
    ):
        (kit.folder / name).write_text(table + text)
        with pytest.raises(diffcut.UsageError, match=message):
            verify(kit, repo.folder, probes=())


@pytest.fixture
def monorepo(kit):
    """`toy` passes on what `engine` does, and `other` has nothing to do with either."""
    repo = Repo(kit)
    repo.git("rm", "-rq", ".")
    needs = kit.either(["engine"], {"engine": "*"})
    members = {
        "toy": ("1.0.0", kit.files_using("engine"), needs),
        "engine": ("1.0.0", kit.files("any", "silent", "engine"), ()),
        "other": ("1.0.0", kit.files("any", "silent", "other"), ()),
    }
    kit.support.write_workspace(repo.folder, members)
    repo.commit("Split")
    repo.git("checkout", "-qb", "fix")
    return repo


def mend(repo, name):
    [(path, text)] = repo.kit.files("any", "sound", name).items()
    (repo.folder / "packages" / name / path).write_text(text, encoding="utf-8")


def test_a_change_to_a_sibling_is_measured_through_the_package_that_needs_it(
    kit, monorepo, built_in
):
    built_in.probe()
    mend(monorepo, "engine")
    found = verify(kit, monorepo.folder, probes=(), baseline="merge-base")
    assert (found.outcome, found.cautions) == ("fixed", ())
    mend(monorepo, "other")
    found = verify(kit, monorepo.folder, probes=(), baseline="merge-base")
    assert "also touches other, which no probe loads" in found.cautions[0]


def test_a_change_to_a_package_with_no_probe_is_never_nothing_shipped(kit, monorepo, built_in):
    probe = built_in.probe()
    mend(monorepo, "other")
    for probes in ((), probe):
        with pytest.raises(diffcut.UsageError, match=r"touches other[\s\S]*diffcut new \w+:other"):
            verify(kit, monorepo.folder, probes=probes, baseline="merge-base")
    with pytest.raises(diffcut.GuardError, match="touches other, and the probe measures toy"):
        kit.compare(probe, baseline="merge-base", candidate=monorepo.folder)


@only("pypi")
def test_a_change_is_found_from_any_folder_of_the_checkout(kit, repo):
    repo.write("sound")
    assert verify(kit, repo.folder / "toy").outcome == "fixed"


@only("pypi")
def test_an_edit_to_a_sibling_that_changes_no_installed_file_ships_nothing(kit, monorepo):
    kit.publish("1.0.0", name="engine")
    (monorepo.folder / "packages/engine/.lint").write_text("strict\n")
    (monorepo.folder / "packages/other/tests").mkdir()
    (monorepo.folder / "packages/other/tests/test_a.py").write_text("pass\n")
    assert verify(kit, monorepo.folder, baseline="merge-base").outcome == "nothing-shipped"


@only("pypi")
def test_documents_outside_every_package_ship_nothing(kit, monorepo):
    (monorepo.folder / "NOTES.md").write_text("Words.\n")
    assert outcome(verify(kit, monorepo.folder, probes=())) == ("nothing-shipped", 0, 1)


@only("pypi")
def test_ctrl_c_keeps_what_was_measured_and_claims_nothing(kit, repo):
    edit(repo, "", UNUSED["pypi"])
    path = kit.folder / "found.json"
    argv = kit.argv(
        "verify",
        repo.folder,
        "--probe",
        kit.probe(
            timeout=60, top=f"FLAG = {str(path)!r}", then="open(FLAG + '.runs', 'a').write('.')"
        ),
        "--output",
        path,
        "--no-sandbox",
    )
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as child:
        runs = path.with_suffix(".json.runs")
        while child.poll() is None and not (runs.exists() and runs.stat().st_size > 80):
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        assert "marked incomplete" in child.stderr.read()
    assert child.returncode == 130
    found = diffcut.load(path)
    assert (found.outcome, found.exit_code) == (None, 4)
    assert found.results[0].rows


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--budget=-1"], "no length of time"),
        (["--budget=nan"], "no length of time"),
        (["--thorough"], "does not take --thorough"),
        (["--probe", "opnai"], "Did you mean 'openai'"),
        (["fix.patch"], "Give it as --patch"),
        (["nowhere"], "There is no version, file or folder 'nowhere'"),
        (["--patch", "fix.patch", "--baseline", "merge-base"], "each isolate a change"),
        ([], "Cannot tell which package"),
    ],
)
def test_bad_usage_gets_one_message(tmp_path, monkeypatch, capsys, words, message):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert main(["verify", *words]) == 2
    assert message in capsys.readouterr().err


@only("pypi")
def test_a_fix_with_a_regression_under_error_is_a_regression(kit, repo):
    repo.write("swallows")  # It raises on an early end, which the release does not.
    probe = kit.probe(keys='error_event = { error = "Overloaded" }', timeout=0.5)
    assert verify(kit, repo.folder, probe, budget=None).outcome == "regressed"
    hurried = diffcut.render(verify(kit, repo.folder, probe), "markdown")
    assert hurried.startswith("**Fixes 1 problem. The search ran out of time.**")
