"""The project file, accepted findings, --baseline HEAD and --unpublished, on the toy."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import diffcut
from diffcut._commands.options import SPECS
from diffcut._commands.project import ProjectFile
from support.inputs import RESAVED
from support.kit import only, run
from support.repo import Repo

SAMPLE = next(Path(__file__).parents[1].glob("samples/*/verify.json"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(text, name="diffcut.toml"):
    Path(name).write_text(text, encoding="utf-8")


def project(kit, *probes, keys="", accept=""):
    listed = ", ".join(f'"{probe}"' for probe in probes)
    write(f'probes = [{listed}]\nindex-url = "{kit.registry.url}"\n{keys}\n[accept]\n{accept}\n')


def lines_to_accept(report):
    return re.findall(r'(?m)^ *("[^"]+" = ".*")$', report)


@only("pypi")
def test_an_accepted_defect_is_green_and_a_regression_is_red(own_kit, monkeypatch):
    kit = own_kit
    kit.publish("1.0.0")
    repo = Repo(kit)
    repo.write("sound", "1.1.0")
    monkeypatch.chdir(repo.folder)
    known, other = kit.probe({"any": "silent"}, name="known"), kit.probe(name="other")
    project(kit, known, other)
    first = run("sweep")
    assert (first.returncode, "built from the current folder" in first.stdout) == (1, True)
    [line] = lines_to_accept(first.stdout)
    assert line.startswith('"known/early-end-silent" = ')

    project(kit, known, other, accept=line.replace("Not fixed yet.", "See issue 12."))
    green = run("sweep", "--output", saved := kit.folder / "result.json")
    assert (green.returncode, lines_to_accept(green.stdout)) == (0, [])
    assert "Reason: See issue 12." in " ".join(green.stdout.split())

    repo.write("silent", "1.1.0")  # The same problem, now with the other probe too.
    red = run("sweep")
    assert red.returncode == 1
    assert lines_to_accept(red.stdout) == [line.replace("known", "other")]

    monkeypatch.chdir(kit.folder)
    assert run("report", saved).stdout == green.stdout
    assert (run("report", saved).returncode, type(diffcut.load(saved))) == (0, diffcut.ProjectSweep)


@only("pypi")
@pytest.mark.parametrize(
    ("entry", "options", "code"),
    [
        ("probe/early-end-silent", {}, 0),
        ("early-end-silent", {}, 0),
        ("probe/early-end-silent", {"endings": "clean"}, 0),
        ("probe/clean-silent", {"endings": "clean"}, 0),
        ("probe/clean-silent", {}, 1),
        ("probe/early-end-hung", {}, 1),
        ("probe/crlf-early-end-silent", {}, 1),
        ("another/early-end-silent", {}, 1),
    ],
)
def test_an_entry_accepts_its_own_problem_and_no_wider_one(kit, here, entry, options, code):
    probe = kit.probe({"2.0.0": "silent"})
    project(kit, probe, accept=f'"{entry}" = "Known."')
    assert diffcut.sweep(**options).exit_code == diffcut.sweep(probe, **options).exit_code == code


@only("pypi")
def test_an_accepted_problem_is_still_a_regression_in_a_comparison(kit, here):
    project(kit, accept='early-end-silent = "Known."')
    assert kit.between("sound", "silent").exit_code == 1


@only("pypi")
@pytest.mark.parametrize(
    ("entry", "options", "is_named"),
    [
        ("probe/early-end-silent", {}, True),
        ("early-end-silent", {}, True),
        ("probe/early-end-silent", {"endings": "clean"}, False),
        ("probe/bom-broken", {}, False),
        ("probe/bom-broken", {"spellings": "bom"}, True),
        ("probe/stall-hung", {}, False),
    ],
)
def test_an_entry_is_called_gone_only_if_it_was_looked_for(kit, here, entry, options, is_named):
    project(kit, kit.probe(), accept=f'"{entry}" = "Known."')
    found = diffcut.sweep(**options)
    assert found.exit_code == 0
    assert (f"did not find `{entry}`" in diffcut.render(found, "markdown")) == is_named


@only("pypi")
@pytest.mark.parametrize(("name", "is_close"), [("clean-silnet", True), ("clean-hung", False)])
def test_a_misspelt_entry_accepts_nothing_and_gets_the_nearest_id(kit, here, name, is_close):
    project(kit, kit.probe({"2.0.0": "silent"}), accept=f'"probe/{name}" = "Known."')
    found = diffcut.sweep(endings="clean")
    assert found.exit_code == 1
    assert (
        "a misspelling of `probe/clean-silent`" in diffcut.render(found, "markdown")
    ) == is_close


@only("pypi")
def test_an_entry_for_a_probe_that_is_not_listed_gets_a_warning(kit, here):
    project(kit, kit.probe(), accept='"prob/bom-broken" = "Known."')
    [caution] = diffcut.sweep().cautions
    assert "lists no probe named prob. Did you mean" in caution


@only("pypi")
def test_a_default_gives_way_to_the_command_line(kit, here):
    probe = kit.probe()
    project(kit, "*.py", keys='endings = ["reset"]\nsample = true\ntimeout = 3')

    def measured(*words):
        done = run("sweep", probe.name, "--output", "result.json", *words)
        result = diffcut.load("result.json")
        endings = {row.ending for row in result.rows}
        return (endings, result.plan.sampled, result.probe.timeout), result.command, done.stderr

    found, command, said = measured()
    assert found == ({"reset"}, True, 3)
    assert "Defaults from diffcut.toml: " in said
    assert "--endings reset" in command
    found, command, _ = measured("--endings", "drop", "--no-sample")
    assert found == ({"drop"}, False, 3)
    assert measured(*shlex.split(command)[3:])[0] == found


@only("pypi")
def test_a_project_sweeps_the_latest_release_of_a_package_that_it_only_uses(kit, here):
    project(kit, kit.probe())
    found = diffcut.sweep()
    assert (found.results[0].build.version, found.results[0].build.published) == ("2.0.0", True)
    assert "its latest release was measured" in " ".join(diffcut.render(found).split())


@only("pypi")
def test_a_candidates_own_project_file_is_never_read(own_kit, here):
    own_kit.publish("1.0.0", "silent")
    repo = Repo(own_kit)
    repo.write("silent", "1.1.0")
    write(
        'probes = ["nowhere.py"]\naccept.early-end-silent = "Mine."', repo.folder / "diffcut.toml"
    )
    repo.commit("Excuse")
    assert (
        own_kit.sweep(build=repo.url).exit_code == own_kit.sweep(build=repo.folder).exit_code == 1
    )


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ('probs = ["a.py"]', "Unknown key 'probs'", "'probes'"),
        ("thorogh = true", "Unknown key 'thorogh'", "'thorough'"),
        ('[accepted]\n"a/b" = "c"', "Unknown key 'accepted'", "'accept'"),
        ('[tool.diffcut]\nprobes = ["a.py"]', "Unknown key 'tool'", "at the top"),
        ('"chat/drop-hung" = "Known."', "Unknown key", "under [accept]"),
        ('probes = "a.py"', "'probes' has a wrong value", "array"),
        ('timeout = "3"', "'timeout' has a wrong value", "without quotes"),
        ('endings = ["dropp"]', "'endings'", "drop"),
        ("allow-stale = true", "cannot have a default", "--allow-stale"),
        ('baseline = "HEAD"', "cannot have a default", "--baseline"),
        ('as-of = "2026-01-01"\nas_of = "2026-01-02"', "set twice", "Keep one"),
        ('thorough = true\nendings = ["drop"]', "do not go together", "Remove one"),
        ('probes = ["none/*.py"]', "No file matches", "Correct or remove"),
        ('[accept]\nprobes = ["a.py"]', "in the wrong place", "above [accept]"),
        ('[accept]\n"A call hangs" = "Known."', "no finding's id", "Copy the line"),
        ('[accept]\ndrop-hung = ""', "gives no reason", "Say why"),
        ("[accept]\ndrop-hung = true", "gives no reason", "Say why"),
        ("probes = [", "not valid TOML", "Correct"),
        ('[accept]\nchat/drop-hung = "Known."', "not valid TOML", '"chat/drop-hung" ='),
        ('accept = ["chat/drop-hung"]', "'accept' has a wrong value", '"chat/drop-hung" ='),
    ],
)
def test_a_mistake_is_refused_with_its_key(here, text, message, hint):
    write(text)
    with pytest.raises(diffcut.UsageError) as refusal:
        ProjectFile.read()
    assert refusal.value.message.startswith("diffcut.toml")
    assert message in refusal.value.message
    assert hint in refusal.value.hint


@pytest.mark.parametrize("name", [name for name, spec in SPECS.items() if spec.for_one_run])
def test_a_choice_for_one_run_is_refused_with_its_flag(here, name):
    for key in (name, SPECS[name].flag.removeprefix("--")):
        write(f"{key} = false")
        with pytest.raises(diffcut.UsageError, match="cannot have a default") as refusal:
            ProjectFile.read()
        assert f"Give {SPECS[name].flag} on" in refusal.value.hint


@pytest.mark.parametrize("form", RESAVED)
def test_a_project_file_reads_the_same_however_it_was_saved(here, form):
    Path("pyproject.toml").write_bytes(RESAVED[form]('[tool.diffcut]\nprobes = ["mcp"]\n'))
    assert ProjectFile.read().probes == ("mcp",)


def test_pyproject_takes_the_same_keys_and_only_one_file_may_have_them(here):
    write("This is not TOML, and says nothing to us.", "pyproject.toml")
    assert ProjectFile.read() == ProjectFile()
    write('[tool.diffcut]\nas_of = 2026-01-02\naccept.drop-hung = "Known."', "pyproject.toml")
    found = ProjectFile.read()
    assert (found.defaults, found.accept) == ({"as_of": "2026-01-02"}, {"drop-hung": "Known."})
    write("")
    with pytest.raises(diffcut.UsageError, match=r"Both diffcut\.toml and"):
        ProjectFile.read()


@pytest.mark.parametrize(
    ("text", "words", "said"),
    [
        (None, (), "this folder has no project file"),
        ("sample = true", (), "diffcut.toml lists none"),
        ('probes = ["opnai"]', (), "openai"),
        ('probes = ["openai"]', ("--only", "drop/1"), "--only is for one probe"),
    ],
)
def test_a_sweep_with_no_probe_says_what_it_lacks(here, text, words, said):
    if text:
        write(text)
    done = run("sweep", *words)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


@only("pypi")
def test_the_output_may_not_replace_the_project_file_or_one_of_its_probes(kit, here):
    project(kit, kit.probe())
    for name in ("diffcut.toml", "probe.py", "hello.sse"):
        assert "would overwrite" in run("sweep", "--output", name).stderr


@only("pypi")
@pytest.mark.parametrize("text", ["My notes.", '{"name": "my-app"}', "{"])
def test_the_output_does_not_replace_an_unrelated_file(own_kit, here, text):
    write(text, "notes")
    for words in (("verify",), ("sweep", own_kit.probe())):
        done = own_kit.run(*words, "--output", "notes")
        assert (done.returncode, "is not a diffcut result" in done.stderr) == (2, True)
    assert run("report", SAMPLE, "--output", "notes").returncode == 2
    assert (Path("notes").read_text(), own_kit.registry.headers) == (text, [])


@pytest.mark.parametrize("name", ["result.json", "result.json.xz"])
def test_the_output_replaces_an_empty_file_and_an_earlier_result(here, name):
    Path(name).touch()
    for sample in (SAMPLE.with_stem("project"), SAMPLE):
        assert run("report", sample, "--output", name).stderr == ""
        assert diffcut.load(name).command == diffcut.load(sample).command


@only("pypi")
def test_a_file_that_is_made_during_the_run_is_kept_and_so_is_the_result(kit, here):
    argv = kit.argv("sweep", kit.probe(), "--output", "notes")
    write("timeout = 5")
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        assert b"Defaults from" in child.stderr.readline()
        write("My notes.", "notes")
        [elsewhere] = re.findall(r"saved in (\S+) instead", child.stderr.read().decode())
    assert (child.returncode, Path("notes").read_text()) == (2, "My notes.")
    assert diffcut.load(elsewhere).rows


@only("pypi")
def test_head_shows_the_last_edit_alone_with_the_release_beside_it(own_kit, monkeypatch):
    own_kit.publish("1.0.0", "silent")
    repo = Repo(own_kit)
    repo.write("sound")
    repo.commit("Fix")
    monkeypatch.chdir(repo.folder)
    with pytest.raises(diffcut.GuardError, match="no uncommitted edits"):
        own_kit.compare(baseline="HEAD", candidate=None)

    repo.write("repeats")
    result = own_kit.compare(baseline="HEAD", candidate=None, only="clean/2")
    [row] = result.rows
    seen = row.release.verdict, row.baseline.verdict, row.candidate.verdict
    assert seen == ("silent", "reported", "altered")
    assert (result.guard.order, result.guard.waivers) == ("isolated", ())
    assert result.baseline.commit == repo.git("rev-parse", "HEAD")
    assert (result.baseline.dirty, result.candidate.dirty) == (False, True)
    assert repo.git("status", "--short").startswith("M ")


@only("pypi")
def test_head_needs_a_checkout_whose_edits_ship(own_kit, monkeypatch):
    own_kit.publish("1.0.0", "silent")
    repo = Repo(own_kit)
    monkeypatch.chdir(repo.folder)
    with pytest.raises(diffcut.UsageError, match="is no folder"):
        own_kit.compare(baseline="HEAD", candidate="latest")
    with pytest.raises(diffcut.UsageError, match="can only be the baseline"):
        own_kit.compare(candidate="HEAD")
    write("Notes", ".notes")
    with pytest.raises(diffcut.GuardError) as refusal:
        own_kit.compare(baseline="HEAD", candidate=".")
    assert "edits change no file that the package installs" in refusal.value.hint


def test_an_unpublished_package_needs_its_waiver_and_the_report_says_so(own_kit, monkeypatch):
    repo = Repo(own_kit)
    repo.write("sound")
    monkeypatch.chdir(repo.folder)
    words = "verify", "--probe", own_kit.probe(), "--baseline", "HEAD", "--budget=0"
    refused = own_kit.run(*words)
    assert (refused.returncode, "--unpublished" in refused.stderr) == (2, True)
    done = own_kit.run(*words, "--unpublished", "--expect-fix")
    assert done.returncode == 0, done.stderr
    assert "--unpublished" in done.stdout.partition("Fixed:")[0]
    swept = own_kit.sweep(unpublished=True)
    assert (swept.exit_code, swept.guard.waivers) == (0, ("unpublished",))
    with pytest.raises(diffcut.UsageError, match="has no release to measure"):
        own_kit.sweep(build="latest", unpublished=True)


@only("pypi")
def test_the_waiver_does_not_switch_the_guard_off(kit):
    with pytest.raises(diffcut.DiffcutError, match=r"2\.0\.0"):
        kit.sweep(build="1.0.0", unpublished=True)
    with pytest.raises(diffcut.GuardError):  # A registry that is down has not said "no".
        diffcut.sweep(kit.probe(), build=".", unpublished=True, index_url="http://127.0.0.1:1/")
