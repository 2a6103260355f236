"""A probe that imports an application's own wrapper around the SDK."""

import json
import subprocess

import pytest

import diffcut
from support.kit import only, run, verdicts

SOUND = ["reported"] * 4 + ["intact"]
DECOY = {"pypi": "raise SystemExit('the decoy ran')", "npm": "throw new Error('the decoy ran');"}

PYTHON = {
    "app/errors.py": "class Interrupted(Exception): ...\n",
    "app/chat.py": """\
import toy
from app.errors import Interrupted

def ask(url, timeout):
    try:
        yield from toy.stream(url, timeout, "waits" if toy.VERSION == "2.0.0" and WAITS else "")
    except toy.TruncatedError:
        raise Interrupted from None

WAITS = False
""",
}
ESM = {
    "package.json": '{"type": "module"}',
    "app/errors.js": "export class Interrupted extends Error {}\n",
    "app/chat.js": """\
import * as toy from "toy";
import { Interrupted } from "./errors.js";

export async function* ask(url, timeout) {
  try {
    yield* toy.stream(url, timeout, toy.VERSION === "2.0.0" && WAITS ? "waits" : "");
  } catch (error) {
    throw error.constructor.name === "TruncatedError" ? new Interrupted() : error;
  }
}

const WAITS = false;
""",
}
COMMONJS = {
    "app/errors.js": "exports.Interrupted = class Interrupted extends Error {};\n",
    "app/chat.js": """\
const { Interrupted } = require("./errors");

exports.ask = async function* (url, timeout) {
  const toy = await import("toy");
  if (!require.resolve("toy").includes("/environments/")) throw new Error(require.resolve("toy"));
  try {
    yield* toy.stream(url, timeout);
  } catch {
    throw new Interrupted();
  }
};
""",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def application(kit, imports=("app",), files=None, *, top=None, name="probe", timeout=5):
    """The probe itself does not import the SDK."""
    write(kit.folder, files or kit.either(PYTHON, ESM))
    top = top or kit.either("from app.chat import ask", 'import { ask } from "./app/chat.js";')
    keys = f"imports = {json.dumps(imports)}" if imports else ""
    probe = kit.probe(keys=keys, top=top, name=name, timeout=timeout)
    lines = probe.read_text().replace("toy.stream(cut.url, cut.timeout, FAULT)", "ask(CALL)")
    lines = [line for line in lines.split("\n") if "toy" not in line or "package" in line]
    probe.write_text("\n".join(lines).replace("CALL", "cut.url, cut.timeout"))
    return probe


def errors(result, side="build"):
    return [error and error.type for error in (getattr(row, side).error for row in result.rows)]


def failure(kit, probe):
    with pytest.raises(diffcut.MeasureError) as caught:
        kit.sweep(probe, only="clean/1")
    return caught.value


def test_a_wrapper_that_catches_the_old_exception_lets_the_new_one_through(kit):
    files = kit.either(PYTHON, ESM)
    waits = kit.either(("WAITS = False", "WAITS = True"), ("WAITS = false", "WAITS = true"))
    files = {name: text.replace(*waits) for name, text in files.items()}
    probe = application(kit, files=files, timeout=0.5)
    before = sorted(kit.folder.rglob("*"))
    result = kit.compare(probe, only="clean/2")

    assert errors(result, "baseline") == ["Interrupted"]
    assert errors(result, "candidate") == ["TimeoutError"]
    assert result.probe.imports == ["app"]
    assert not [text for text in result.cautions if "outside" in text]
    assert sorted(kit.folder.rglob("*")) == before


@only("npm")
def test_a_commonjs_wrapper_gets_the_measured_build(kit):
    write(kit.folder, {"node_modules/toy/index.js": DECOY["npm"]})
    result = kit.sweep(application(kit, ["."], COMMONJS), endings="clean")
    assert errors(result) == ["Interrupted"] * 4 + [None]


def test_nothing_in_the_application_shadows_the_sdk(kit):
    decoy = DECOY[kit.ecosystem]
    decoys = kit.either(
        ["toy.py", "app/toy/__init__.py", "vendor/toy.py", "json.py", "secrets.py"],
        ["node_modules/toy/index.js", "app/node_modules/toy/index.js", "own.js"],
    )
    files = kit.either(PYTHON, ESM) | dict.fromkeys(decoys, decoy)
    files["package.json"] = '{"name": "toy", "type": "module", "exports": "./own.js"}'
    sneak = f"import sys; sys.path.insert(0, {str(kit.folder / 'vendor')!r})\n"
    top = kit.either(f"{sneak}from app.chat import ask", None)
    result = kit.sweep(application(kit, [".", "app"], files, top=top), endings="clean")
    assert verdicts(result) == SOUND


@only("pypi")
def test_a_local_package_does_not_hide_the_namespace_that_the_sdk_is_in(own_kit):
    own_kit.registry.publish("toy", "1.0.0", own_kit.files(name="vendor/toy"))
    files = {
        name: text.replace("import toy", "from vendor import toy") for name, text in PYTHON.items()
    }
    files |= dict.fromkeys(["vendor/__init__.py", "vendor/toy.py"], DECOY["pypi"])
    assert verdicts(own_kit.sweep(application(own_kit, ["."], files), endings="clean")) == SOUND


def test_a_vendored_copy_that_is_imported_by_its_path_is_refused(kit):
    files = kit.either(PYTHON, ESM) | kit.files(name="app/vendor/toy")
    if kit.is_python:
        files["app/chat.py"] += "from app.vendor import toy\n"
    else:
        files["app/vendor/toy/index.js"] = files.pop("index.js")
        by_path = '"./vendor/toy/index.js"; import "toy"'
        files["app/chat.js"] = files["app/chat.js"].replace('"toy"', by_path)
    error = failure(kit, application(kit, files=files))
    assert f"another copy of toy from its `imports`: {kit.folder}/app/vendor/toy/" in error.message


@only("pypi")
@pytest.mark.parametrize(
    ("imports", "statement"),
    [
        (["../app"], "from app.chat import ask"),
        (["../app"], "from chat import ask"),
        ([".."], "from app.chat import ask"),
        (["../app/chat.py", "../app/errors.py"], "from chat import ask"),
    ],
)
def test_a_folder_is_searched_and_is_a_package_too(kit, imports, statement):
    (kit.folder / "checks").mkdir()
    files = {**PYTHON}
    if len(imports) == 2:
        files["app/chat.py"] = files["app/chat.py"].replace("app.errors", "errors")
    probe = application(kit, imports, files, top=statement, name="checks/probe")
    result = kit.sweep(probe, only="clean/1", streams=kit.folder / "hello.sse")
    assert errors(result) == ["Interrupted"]


@only("npm")
def test_a_probe_imports_from_a_folder_above_its_own(kit):
    (kit.folder / "checks").mkdir()
    top = 'import { ask } from "../app/chat.js";'
    probe = application(kit, ["../app"], top=top, name="checks/probe")
    result = kit.sweep(probe, only="clean/1", streams=kit.folder / "hello.sse")
    assert errors(result) == ["Interrupted"]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_probe_without_the_key_is_told_of_it(kit, is_late):
    late = kit.either(
        "def ask(*given):\n    import app.chat",
        'async function* ask() { await import("./app/chat.js"); }',
    )
    error = failure(kit, application(kit, (), top=late if is_late else None))
    assert 'write imports = ["app"] under [tool.diffcut]' in error.hint
    assert kit.is_python or f"{kit.folder}/app/chat.js" in error.message


def test_a_package_that_only_the_application_has_is_named(kit):
    files = kit.either(PYTHON, ESM) | {
        kit.either("app/errors.py", "app/errors.js"): kit.either("import pad", 'import "pad";'),
        "node_modules/pad/index.js": "",
        "env/pyvenv.cfg": "",
        "env/pad.py": "",
    }
    error = failure(kit, application(kit, ["."], files))
    assert "'pad'" in error.message
    assert "add it to `dependencies`" in error.hint


def test_a_typo_in_the_wrapper_is_no_report_of_the_cut(kit):
    typo = kit.either(
        ("raise Interrupted", "raise Interupted"), ("new Interrupted", "new Interupted")
    )
    files = {name: text.replace(*typo) for name, text in kit.either(PYTHON, ESM).items()}
    assert verdicts(kit.sweep(application(kit, files=files), only="clean/1")) == ["crashed"]


@only("pypi")
def test_shards_merge_past_diffcuts_own_output_but_not_past_an_edit(kit):
    probe = application(kit, ["."])

    def shard(number, form):
        with (kit.folder / f"report-{form}.txt").open("w") as report:
            words = ["--shard", f"{number}/3", "--format", form, "--output", f"{number}.json"]
            subprocess.run(kit.argv("sweep", probe, *words), stdout=report, cwd=kit.folder)
        return kit.folder / f"{number}.json"

    shards = [shard(*each) for each in enumerate(["terminal", "markdown", "html"], 1)]
    assert run("report", *shards).returncode == 0
    write(kit.folder, {"app/errors.py": "class Interrupted(OSError): ...\n"})
    assert "different probes" in run("report", *shards[:2], shard(3, "json")).stderr
    resumed = kit.run("sweep", probe, "--shard", "1/3", "--resume", shards[0])
    assert "from another probe" in resumed.stderr


@pytest.mark.parametrize(
    ("instead", "imports", "change"),
    [
        ("interrupted", True, "changed"),
        ("finished", True, "fixed"),
        ("interrupted", False, "fixed"),
    ],
)
def test_an_exception_that_gets_past_a_handler_is_no_plain_fix(kit, instead, imports, change):
    write(kit.folder, {"app/note.txt": ""})
    body = kit.either(
        """
        shown = []
        try:
            for item in toy.stream(cut.url, cut.timeout):
                cut.content(shown := [*shown, item])
        except toy.TruncatedError:
            if toy.VERSION == "2.0.0":
                raise
            return INSTEAD
        return "finished"
        """,
        """
        const shown = [];
        try {
          for await (const item of toy.stream(cut.url, cut.timeout)) cut.content([...shown, item]), shown.push(item);
        } catch (error) {
          if (toy.VERSION === "2.0.0") throw error;
          return INSTEAD;
        }
        return "finished";
        """,
    ).replace("INSTEAD", json.dumps(instead))
    result = kit.compare(kit.probe(body=body, keys='imports = ["app"]' * imports), only="clean/1")
    assert result.rows[0].change == change
    assert any("lets TruncatedError out" in each for each in result.cautions) == imports
