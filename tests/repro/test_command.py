"""What `diffcut repro` writes and refuses, and when its script cannot tell."""

import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace

import diffcut
from support.kit import only, run

SAMPLES = Path(__file__).parent.parent / "samples" / "schema-1"


@pytest.fixture
def result(kit):
    return kit.between("silent", "sound", endings="clean")


def saved(kit, result):
    diffcut.save(result, path := kit.folder / "result.json")
    return path


@only("pypi")
def test_the_report_names_a_command_that_writes_a_short_script(kit):
    probe = kit.probe({"2.0.0": "silent"})
    swept = kit.run("sweep", probe, "--format=markdown", "--output=result.json", cwd=kit.folder)
    [command] = [line for line in swept.stdout.split("\n") if line.startswith("diffcut repro ")]
    probe.unlink()
    done = run(*command.split()[1:], cwd=kit.folder)
    assert (done.returncode, done.stdout) == (0, "")
    assert "holds the result file's probe" in done.stderr
    script = (kit.folder / "repro.py").read_text(encoding="utf-8")
    header = script.split("# ///")[1].removeprefix(" script").replace("\n# ", "\n")
    python = diffcut.load(kit.folder / "result.json").runtime.version.rpartition(".")[0]
    assert tomllib.loads(header) == {
        "dependencies": ["toy==2.0.0"],
        "requires-python": f">={python}",
    }
    assert "that file's probe" in script.replace("\n# ", " ")
    assert len(script) < 25_000  # A GitHub issue takes 65,536 characters.
    assert "websocket" not in script.lower()
    assert run("repro", "result.json", cwd=kit.folder).stdout == script


def test_no_code_runs_while_a_script_is_written(kit, scripts):
    mark = kit.folder / "ran"
    top = kit.either(
        f'open("{mark}", "w").close()',
        f'import fs from "node:fs";\nfs.writeFileSync("{mark}", "");',
    )
    result = kit.compare(kit.probe({"1.0.0": "silent"}, top=top), only="clean/1", sandbox=False)
    mark.unlink()
    scripts.write(result)
    assert not mark.exists()
    assert (scripts.run("1.0.0").returncode, mark.exists()) == (1, True)


def test_text_of_the_stream_stays_text(kit, scripts):
    text = "\\u0022\\u0022\\u0022 ''' `${1/0}` \\\\ */ \\n% endif {{ 7 }} \\u2028 \\u0000"
    keys = f'placeholders = false\nevents = [{{text = "{text}"}}, {{text = "b"}}, {{end = true}}]'
    scripts.show_a_fix(kit.between("silent", "sound", keys=keys, only="clean/1"))


def test_a_script_that_cannot_tell_exits_with_2(kit, scripts, result):
    scripts.write(result)
    assert scripts.run_as_it_is().returncode == 2  # The SDK is not installed.
    stubs = {
        "never asked": kit.either("stream = lambda *_: ()", "export async function* stream() {}"),
        "does not fit": "",
    }
    names = kit.either("VERSION = FAULT = ''\n", "export const VERSION = '', FAULT = '';\n")
    for words, code in stubs.items():
        ran = scripts.run("3.0.0", {kit.module("toy"): names + code})
        assert (ran.returncode, words in ran.stdout) == (2, True), ran.stdout + ran.stderr


@only("pypi")
def test_the_gravest_finding_is_shown_unless_another_is_named(kit, scripts):
    result = kit.between("lf-only", "silent", spellings="crlf", endings="clean")
    regressed, fixed = (
        next(f for f in result.findings if f.change == c) for c in ("regressed", "fixed")
    )
    assert "toy==2.0.0" in scripts.write(result)
    assert regressed.id in scripts.said[0]
    assert [scripts.run(version).returncode for version in ("1.0.0", "2.0.0")] == [0, 1]
    assert "toy==1.0.0" in scripts.write(result, fixed.id)
    assert [scripts.run(version).returncode for version in ("1.0.0", "2.0.0")] == [1, 0]
    with pytest.raises(diffcut.UsageError, match="no finding named 'hung'") as refusal:
        scripts.write(result, "hung")
    assert f"{fixed.id}: " in refusal.value.hint


@only("pypi")
def test_a_file_of_several_probes_takes_the_probes_name_too(kit, scripts, monkeypatch):
    monkeypatch.chdir(kit.folder)
    kit.probe(name="one"), kit.probe({"2.0.0": "silent"}, name="two")
    (kit.folder / "diffcut.toml").write_text('probes = ["*.py"]')
    scripts.write(diffcut.sweep(index_url=kit.registry.url), "two/early-end-silent")
    assert [scripts.run(version).returncode for version in ("1.0.0", "2.0.0")] == [0, 1]


def test_a_script_beside_its_probe_imports_the_same_files(kit, scripts):
    (scripts.folder / "app").mkdir()
    name, code, top = kit.either(
        ("wrapper.py", "from toy import stream\n", "from app import wrapper"),
        ("wrapper.mjs", 'export * from "toy";\n', 'import * as wrapper from "./app/wrapper.mjs";'),
    )
    (scripts.folder / "app" / name).write_text(code)
    probe = kit.probe({"1.0.0": "silent"}, keys='imports = ["app"]', top=top)
    moved = scripts.folder / probe.name
    moved.write_text(probe.read_text("utf-8").replace("toy.stream", "wrapper.stream"), "utf-8")
    (kit.folder / "hello.sse").rename(scripts.folder / "hello.sse")
    scripts.show_a_fix(kit.compare(moved, only="clean/1"))
    assert "Keep it beside the probe" in " ".join(scripts.path.read_text("utf-8").split())


@only("pypi")
def test_a_value_that_varies_is_never_expected(kit, scripts):
    probe = kit.probe({"1.0.0": "silent"}, then="cut.content([text, cut.url])")
    with pytest.raises(diffcut.UsageError, match="differs from run to run"):
        scripts.write(kit.compare(probe, endings="clean"))
    assert not scripts.path.exists()


@only("pypi")
def test_a_result_that_gives_no_script_is_refused(kit, result):
    package = replace(result.package, name='toy"]\nimport os #')
    for changed, words in [
        (kit.sweep(), "has no finding"),
        (replace(result, probe=replace(result.probe, text="")), "does not hold its probe"),
        (replace(result, streams=[]), "does not hold what was sent"),
        (replace(result, baseline=replace(result.baseline, version='1"]\nimport os')), "not valid"),
        (replace(result, package=package), "not valid"),
    ]:
        done = run("repro", saved(kit, changed))
        assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True), done.stderr


@only("pypi")
def test_a_fix_that_a_script_could_not_see_is_refused(kit, scripts, result):
    rows = [
        replace(row, candidate=replace(row.baseline, verdict="intact"))
        if row.change == "fixed"
        else row
        for row in result.rows
    ]
    with pytest.raises(diffcut.UsageError, match="the same on both builds"):
        scripts.write(replace(result, rows=rows))


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.name)
def test_every_saved_sample_gives_a_script_or_a_reason(sample):
    done = run("repro", sample)
    assert "Traceback" not in done.stderr
    assert (done.returncode, bool(done.stdout)) in [(0, True), (2, False)]


@only("pypi")
def test_only_a_script_of_its_own_is_replaced(kit, result):
    path = saved(kit, result)
    (kit.folder / "quotes.py").write_text('TEXT = "diffcut wrote this script from a result file."')
    refused = {"probe.py": "did not write it", "quotes.py": "did not write it"}
    for output, words in {**refused, "repro.mjs": "has to end in .py"}.items():
        done = run("repro", path, "--output", output, cwd=kit.folder)
        assert (done.returncode, words in done.stderr) == (2, True)
    assert "[tool.diffcut]" in (kit.folder / "probe.py").read_text(encoding="utf-8")
    for _ in range(2):
        assert run("repro", path, "--output", "repro.py", cwd=kit.folder).returncode == 0


def test_the_probes_names_do_not_reach_the_check(kit, scripts):
    top = kit.either(
        "json = seen = stream = Cut = None",
        'import { setTimeout } from "node:timers/promises";\nconst [process, seen] = [];',
    )
    scripts.show_a_fix(kit.compare(kit.probe({"1.0.0": "silent"}, top=top), only="clean/1"))


@only("npm")
def test_of_several_copies_of_a_dependency_the_probes_own_is_pinned(own_kit):
    for version in ("1.0.0", "2.0.0"):
        own_kit.publish(version, name="helper")
    own_kit.publish("1.0.0", "silent", dependencies=["helper@1.0.0"])
    probe = own_kit.probe()
    text = probe.read_text(encoding="utf-8")
    wanted = '// dependencies = ["helper@2"]\n// [tool.diffcut]'
    probe.write_text(text.replace("// [tool.diffcut]", wanted), encoding="utf-8")
    result = own_kit.sweep(probe, only="clean/1")
    assert result.build.dependencies["helper"] == "2.0.0, 1.0.0"
    assert "toy@1.0.0 helper@2.0.0\n" in run("repro", saved(own_kit, result)).stdout


@only("npm")
def test_a_script_names_the_node_that_was_used(scripts, result):
    assert f"measured on Node {result.runtime.version}," in scripts.write(result)
