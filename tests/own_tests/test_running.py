"""`verify` runs a change's own tests, with the real pytest, unittest and `node --test`."""

import json
import socket
import textwrap
from importlib.metadata import distribution

import pytest

import diffcut
from diffcut._common import limits
from support.kit import only, run
from support.repo import PULL, Repo

OLD = (
    "def half(n, **options):\n    return n // 2\n",
    "export function half(n, options) {\n  return Math.floor(n / 2);\n}\n",
)
NEW = (
    "def half(n, **options):\n    return n / 2\n",
    "export function half(n, options) {\n  return n / 2;\n}\n",
)
HEAD = (
    "import os, socket, unittest\nimport toy\n{top}\n\nclass Half(unittest.TestCase):\n",
    "import assert from 'node:assert';\nimport fs from 'node:fs';\nimport { test } from 'node:test';\n"
    "import * as toy from '../index.js';\n{top}\n",
)


@pytest.fixture
def kit(own_kit):
    own_kit.registry.publish("toy", "1.0.0", own_kit.files("any", "silent"))
    return own_kit


class Change:
    """A branch of the toy that has a function `half`, and one old test of it."""

    def __init__(self, kit, old=OLD, files=None):
        self.kit, self.repo = kit, Repo(kit)
        self.module = self.repo.folder / kit.module("toy")
        self.text = self.module.read_text()
        self.file = kit.either("tests/test_half.py", "tests/half.test.js")
        self.write({".npmignore": "tests\n", **(files or {})})
        self.edit(old, {})
        self.repo.commit("Add half")
        self.repo.git("checkout", "-qb", "fix")

    def write(self, files):
        for name, text in files.items():
            (self.repo.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo.folder / name).write_text(text)

    def edit(self, code, tests, top=("", "")):
        """Each test is a condition, or a pair of whole bodies."""
        text = self.kit.either(*HEAD).replace("{top}", self.kit.either(*top))
        for name, body in {"old": "toy.half(4) == 2", **tests}.items():
            both = (f"assert {body}", f"assert.ok({body});") if isinstance(body, str) else body
            python = f"\n    def test_{name}(self):\n{textwrap.indent(both[0], ' ' * 8)}\n"
            text += self.kit.either(python, f"\ntest('{name}', async () => {{\n  {both[1]}\n}});\n")
        self.write({self.file: text, self.module: self.text + self.kit.either(*code)})
        return self

    def verify(self, **options):
        return diffcut.verify(self.repo.folder, index_url=self.kit.registry.url, **options)

    def declare_pytest(self, table):
        for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
            installed = distribution(name)
            own = (it for it in installed.files if it.suffix == ".py" and ".." not in it.parts)
            files = {str(each): each.read_binary() for each in own}
            needs = ["pluggy", "iniconfig", "packaging", "pygments"] * (name == "pytest")
            self.kit.registry.publish(name, installed.version, files, dependencies=needs)
        with (self.repo.folder / "pyproject.toml").open("a") as file:
            file.write(table)


def changes(found):
    return {it.id.split("::")[-1].removeprefix("test_"): it.change for it in found.tests.cases}


def comment(found):
    return diffcut.render(found, "markdown")


@pytest.mark.quick
def test_with_no_probe_the_tests_alone_give_a_report(kit, monkeypatch):
    tests = {"odd": "toy.half(3) == 1.5", "even": "toy.half(8) == 4", "wrong": "toy.half(2) == 7"}
    repo = Change(kit).edit(NEW, tests).repo
    repo.commit("Fix")
    repo.git("checkout", "-q", "main")
    repo.open_pull(monkeypatch)
    done = kit.run("verify", PULL, "--format=markdown", "--output", path := kit.folder / "r.json")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(
        "**1 of its own tests fails without the change and passes with it. Nothing was replayed.** "
        "No probe loads `toy`."
    )
    assert f"diffcut new {kit.ecosystem}:toy" in done.stdout
    saved, found = json.loads(path.read_text()), diffcut.load(path)
    assert saved["outcome"] == "not-reached"
    assert saved["tests"]["runner"] == kit.either("unittest", "node --test")
    assert changes(found) == {
        "odd": "now-passes",
        "even": "always-passes",
        "old": "always-passes",
        "wrong": "always-fails",
    }
    assert "Assertion" in found.tests.that("now-passes")[0].failure or not kit.is_python
    assert "diffcut-" not in path.read_text().replace(str(kit.folder), "")
    assert run("report", path, "--format=markdown").stdout == done.stdout
    assert [run("report", path, it).returncode for it in ("--expect-fix", "--expect-same")] == [
        1,
        1,
    ]
    refused = run("comment", path, "--pr", "other/repo#1", "--dry-run")
    assert (refused.returncode, "acme/toy#7" in refused.stderr) == (2, True)


def test_a_test_that_the_change_breaks_is_a_regression_beside_a_replayed_fix(kit):
    change = Change(kit)
    change.text = kit.files("any", "sound")[kit.module("toy")]
    found = change.edit(NEW, {"odd": "toy.half(3) == 1"}).verify(
        probes=kit.probe(timeout=0.5), budget=0
    )
    assert (found.outcome, found.exit_code, changes(found)["odd"]) == ("regressed", 1, "now-fails")
    assert comment(found).startswith(
        "**1 of its own tests passes without the change and fails with it. Fixes 1 problem."
    )
    assert change.verify(probes=kit.probe(timeout=0.5), budget=0, tests=False).outcome == "fixed"


def test_a_test_never_makes_the_outcome_fixed(kit):
    change = Change(kit).edit(NEW, {"odd": "toy.half(3) == 1.5"})
    found = change.verify(probes=kit.probe(timeout=0.5), budget=0, expect_fix=True)
    assert (found.outcome, found.exit_code) == ("not-reached", 1)
    assert "passes with it. The replays ran no changed line." in comment(found)


def test_a_new_option_a_new_name_and_private_state_are_no_fix(kit):
    code = (
        "def half(n, **options):\n    _seen.append(n)\n"
        "    return n // 2 + options.get('round_up', 0)\n\n_seen = []\n",
        "export function half(n, options) {\n  calls._seen.push(n);\n"
        "  return Math.floor(n / 2) + (options?.roundUp ?? 0);\n}\n"
        "export const calls = { _seen: [] };\n",
    )
    old = OLD[0] + "_seen = []\n", OLD[1] + "export const calls = { _seen: [] };\n"
    third = "def third(n):\n    return n / 3\n", "export const third = (n) => n / 3;\n"
    tests = {
        "option": (
            "assert toy.half(3, round_up=1) == 2",
            "assert.equal(toy.half(3, { roundUp: 1 }), 2);",
        ),
        "name": "toy.third(3) == 1",
        "state": (
            "toy.half(9)\nassert 9 in toy._seen",
            "toy.half(9);\n  assert.ok(toy.calls._seen.includes(9));",
        ),
    }
    found = Change(kit, old).edit((code[0] + third[0], code[1] + third[1]), tests).verify()
    assert changes(found) == {"old": "always-passes", **dict.fromkeys(tests, "needs-new-code")}
    assert comment(found).startswith("**Not tested: nothing was replayed.**")


def test_a_missing_import_is_no_fix_and_in_python_hides_no_other_test(kit):
    code = (
        NEW[0] + "def third(n):\n    return n / 3\n",
        NEW[1] + "export const third = (n) => n / 3;\n",
    )
    top = "from toy import third", "import { third } from '../index.js';"
    tests = {"odd": "toy.half(3) == 1.5", "name": "third(3) == 1"}
    assert changes(Change(kit).edit(code, tests, top).verify()) == {
        "name": "needs-new-code",
        **kit.either({"odd": "now-passes", "old": "always-passes"}, {"odd": "needs-new-code"}),
    }


def test_a_test_that_hangs_or_ends_its_process_keeps_no_other_from_running(kit, monkeypatch):
    monkeypatch.setattr(limits, "TEST_SECONDS", 1)
    tests = {
        "a_loop": ("while toy.half(1) == 0: pass", "while (toy.half(1) == 0);"),
        "b_exit": ("toy.half(1) or os._exit(3)", "await new Promise((go) => toy.half(1) && go());"),
        "c_even": "toy.half(8) == 4",
    }
    assert changes(Change(kit).edit(NEW, tests).verify()) == {
        **dict.fromkeys(("a_loop", "b_exit"), "now-passes"),
        **dict.fromkeys(("c_even", "old"), "always-passes"),
    }


@only("npm")
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("n == 4 && Promise.reject(new Error('left alone'));", "left alone"),
        ("while (n == 4);", "took longer"),
    ],
)
def test_a_run_that_fails_as_a_whole_only_with_the_change_is_a_regression(
    kit, monkeypatch, fault, words
):
    monkeypatch.setattr(limits, "TEST_SECONDS", 1)
    monkeypatch.setattr(limits, "TEST_RUN_SECONDS", 4)
    code = "", NEW[1].replace("return", f"{fault}\n  return")
    found = Change(kit).edit(code, {"odd": "toy.half(3) == 1.5"}).verify()
    [whole] = found.tests.that("now-fails")
    assert (found.outcome, words in whole.failure) == ("regressed", True)


@only("npm")
def test_a_run_that_fails_as_a_whole_on_both_builds_is_no_regression(kit):
    top = "", "process.exitCode = 1;"
    found = Change(kit).edit(NEW, {"even": "toy.half(8) == 4"}, top).verify()
    assert ({*changes(found).values()}, found.exit_code) == ({"always-passes"}, 0)


@only("pypi")
@pytest.mark.parametrize("mark", ["unittest.expectedFailure", "pytest.mark.xfail(strict=True)"])
def test_to_expect_a_failure_does_not_hide_that_the_change_causes_it(kit, mark):
    change, has_pytest = Change(kit), "pytest" in mark
    if has_pytest:
        change.declare_pytest('[dependency-groups]\ntest = ["pytest"]\n')
    change.edit(NEW, {"floor": "toy.half(3) == 1"}, ("import pytest" * has_pytest, ""))
    path = change.repo.folder / change.file
    path.write_text(path.read_text().replace("def test_floor", f"@{mark}\n    def test_floor"))
    assert changes(change.verify())["floor"] == "now-fails"


@only("pypi")
def test_a_private_function_with_a_new_signature_is_no_fix_and_one_with_a_new_body_is(kit):
    old = OLD[0] + "def _first(n):\n    return n\n\ndef _double(n):\n    return n\n", ""
    new = (
        OLD[0]
        + "def _first(options):\n    return options[0]\n\ndef _double(n):\n    return 2 * n\n"
    )
    tests = {"first": "toy._first([1]) == 1", "double": "toy._double(1) == 2"}
    found = changes(Change(kit, old).edit((new, ""), tests).verify())
    assert (found["first"], found["double"]) == ("needs-new-code", "now-passes")


@only("pypi")
def test_slow_old_tests_leave_the_new_ones_their_time(kit, monkeypatch):
    monkeypatch.setattr(limits, "OLD_TESTS_SECONDS", 1)
    change, slow = Change(kit), {"a_slow": ("__import__('time').sleep(60)", "")}
    change.edit(OLD, slow).repo.commit("Add a slow test")
    change.repo.git("branch", "-f", "main")
    found = change.edit(NEW, {**slow, "z_odd": "toy.half(3) == 1.5"}).verify()
    assert (changes(found), found.tests.skipped) == ({"z_odd": "now-passes"}, 2)
    assert "2 more tests did not run on both" in comment(found)


def test_the_tests_still_answer_if_no_replay_can_be_made(kit):
    change = Change(kit).edit(NEW, {"odd": "toy.half(3) == 1.5"})
    found = change.verify(probes=kit.probe(top="misspelled()"))
    assert (found.outcome, found.exit_code, changes(found)["odd"]) == (None, 4, "now-passes")
    assert "Nothing was measured with `probe`. Probe probe does not load" in comment(found)
    diffcut.save(found, path := kit.folder / "found.json")
    assert diffcut.load(path).exit_code == 4


@pytest.mark.parametrize("failing_side", [0, 0.5])
def test_a_test_that_differs_only_at_first_is_flaky(kit, failing_side):
    once = (
        f"is_first = not os.path.exists('ran')\nopen('ran', 'w').close()\n"
        f"assert not (is_first and toy.half(1) == {failing_side})",
        "const isFirst = !fs.existsSync('ran'); fs.writeFileSync('ran', '');\n"
        f"  assert.ok(!(isFirst && toy.half(1) == {failing_side}));",
    )
    found = Change(kit).edit(NEW, {"once": once}).verify()
    assert (changes(found)["once"], found.exit_code) == ("flaky", 0)


def test_tests_that_pass_without_the_change_are_told_from_tests_of_another_copy(kit):
    change = Change(
        kit, files={kit.either("tests/copy_of_toy.py", "tests/copy.js"): kit.either(*NEW)}
    )
    found = change.edit(NEW, {"even": "toy.half(8) == 4"}).verify()
    assert (found.tests.loads_change, "none of them tests the change" in comment(found)) == (
        True,
        True,
    )

    path = change.repo.folder / change.file
    own, other = kit.either(
        ("import toy", "import copy_of_toy as toy"), ("../index.js", "./copy.js")
    )
    path.write_text(path.read_text().replace(own, other))
    found = change.verify()
    assert (found.tests.loads_change, "another copy" in comment(found)) == (False, True)


def test_tests_reach_their_own_servers_and_nothing_of_the_users(kit, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("dummy")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        connect = "await new Promise((go, no) => net.connect(PORT, '127.0.0.1', go).on('error', no).unref());"
        tests = {
            "reads": (f"open('{secret}')", f"fs.readFileSync('{secret}');"),
            "connects": (
                f"socket.create_connection(('127.0.0.1', {port}))",
                connect.replace("PORT", str(port)),
            ),
            "serves": (
                "with socket.create_server(('127.0.0.1', 0)) as own:\n"
                "    socket.create_connection(own.getsockname()).close()",
                "const own = net.createServer((it) => it.end()).listen(0, '127.0.0.1');\n"
                "  await new Promise((go) => own.on('listening', go));\n  "
                + connect.replace("PORT", "own.address().port")
                + " own.close();",
            ),
            "proxy": (
                "assert 'HTTPS_PROXY' not in os.environ",
                "assert.ok(!process.env.HTTPS_PROXY);",
            ),
        }
        found = Change(kit).edit(NEW, tests, ("", "import net from 'node:net';")).verify()
    assert changes(found) == {
        **dict.fromkeys(("reads", "connects"), "always-fails"),
        **dict.fromkeys(("serves", "proxy", "old"), "always-passes"),
    }


@only("pypi")
def test_pytest_runs_with_the_declared_group_at_the_locked_version(kit):
    for version in ("1.0", "2.0"):
        kit.registry.publish("helper", version, {"helper.py": f"VERSION = '{version}'"})
    change = Change(kit, files={"uv.lock": '[[package]]\nname = "helper"\nversion = "1.0"\n'})
    change.declare_pytest(
        '[dependency-groups]\nbase = ["helper", "mypy", "other @ file:///etc"]\n'
        'test = ["pytest", { include-group = "base" }]\ndev = ["absent"]\n'
    )
    text = """\
        import helper, pytest, toy
        from toy.extra import third

        @pytest.mark.parametrize("n", [2, 3])
        def test_half(n):
            assert (toy.half(n) * 2, helper.VERSION) == (n, "1.0")

        def test_vacuous():
            with pytest.raises(TypeError):
                third("a")

        def test_state_with_a_long_failure():
            toy._kept = toy.half(1)
            assert toy._kept, "a line\\n" * 20_000

        def test_skipped():
            pytest.skip()
    """
    change.edit(NEW, {}).write({"tests/test_more.py": textwrap.dedent(text)})
    change.write({"toy/extra.py": "def third(n):\n    return n / 3\n"})
    found = change.verify()
    assert (found.tests.runner, found.tests.skipped) == ("pytest", 1)
    assert changes(found) == {
        "half[2]": "always-passes",
        "half[3]": "now-passes",
        "vacuous": "needs-new-code",
        "state_with_a_long_failure": "needs-new-code",
    }
    assert found.tests.that("now-passes")[0].failure.startswith("AssertionError: assert (2, '1.0')")

    found = change.verify(test_command="python -m pytest {files} --junitxml={report}")
    assert (found.tests.runner, {*changes(found).values()}) == (
        "--test-command",
        {"needs-new-code"},
    )


@only("pypi")
def test_a_pin_that_cannot_hold_gives_way_and_an_import_is_taken_from_any_group(kit):
    for name in ("kept", "lagging", "elsewhere"):
        for version in ("1.0", "2.0"):
            kit.registry.publish(name, version, {f"{name}.py": f"VERSION = '{version}'"})
    kit.registry.publish("newer", "1.0", {"newer.py": ""}, dependencies=["lagging>=2"])
    change = Change(kit, files={"tests/conftest.py": "import elsewhere\n"})
    change.declare_pytest(
        '[dependency-groups]\ntest = ["pytest", "kept==1.0", "lagging==1.0", "newer"]\n'
        'dev = ["elsewhere", "absent"]\n'
    )
    versions = "(kept.VERSION, lagging.VERSION) == ('1.0', '2.0')"
    change.edit(NEW, {"versions": versions}, top=("import kept, lagging, pytest", ""))
    assert changes(change.verify())["versions"] == "always-passes"


@only("npm")
def test_a_test_of_built_files_gets_them_built_and_another_runner_needs_its_command(kit):
    change = Change(kit, files={".gitignore": "built.js\n"})
    manifest = json.loads((change.repo.folder / "package.json").read_text())
    manifest["scripts"] = {"build": "cp index.js built.js"}
    change.write({"package.json": json.dumps(manifest)})
    change.repo.commit("Build")
    change.repo.git("branch", "-f", "main")
    path = change.edit(NEW, {"odd": "toy.half(3) == 1.5"}).repo.folder / change.file
    path.write_text(path.read_text().replace("../index.js", "../built.js"))
    assert changes(change.verify())["odd"] == "now-passes"

    path.write_text(
        path.read_text().replace("{ test } from 'node:test'", "{ test } from './own.js'")
    )
    change.write({"tests/own.js": "export { test } from 'node:test';\n"})
    with pytest.raises(diffcut.UsageError, match=r"no probe loads\..*Give --test-command"):
        change.verify()
    command = "node --test --test-reporter=junit {files} > {report}"
    assert changes(change.verify(test_command=command))["odd"] == "now-passes"


def test_tests_that_cannot_be_set_up_cost_one_line_and_no_replay(kit):
    change = Change(kit)
    change.text = kit.files("any", "sound")[kit.module("toy")]
    change.edit(NEW, {"odd": "toy.half(3) == 1.5"})
    if kit.is_python:
        change.write({"tests/requirements.txt": "absent==1.0\n"})
    else:
        change.write({"tests/package.json": '{"devDependencies": {"absent": "1"}}'})
    found = change.verify(probes=kit.probe(timeout=0.5), budget=0)
    assert (found.outcome, found.exit_code, found.tests.cases) == ("fixed", 0, ())
    assert "The change's own tests gave no result. " in comment(found)


def test_a_run_that_writes_no_report_is_no_failure_of_a_test(kit):
    change = Change(kit).edit(NEW, {"odd": "toy.half(3) == 1.5"})
    with pytest.raises(
        diffcut.UsageError, match=r"gave no result\. No test started in .*: all is well"
    ):
        change.verify(test_command="echo all is well; true {report}")


def test_a_command_without_a_report_is_refused():
    done = run("verify", "--test-command", "make test")
    assert (done.returncode, "{report}" in done.stderr) == (2, True)
