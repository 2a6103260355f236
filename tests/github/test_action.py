"""The action's scripts, run as a runner would run them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from diffcut._results.saved import read
from support.github import ACTIONS, FORK, REPOSITORY, problem
from support.pypi_registry import Registry, write_project

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
HEAD = "abc12" * 8
PULL_REQUEST = {"pull_request": {"number": 7, "head": {"sha": HEAD}}}
BRANCH = "fix/$(touch${IFS}ran)&head=a#é"
WORKFLOW_RUN = {
    "workflow_run": {
        "head_branch": BRANCH,
        "head_sha": HEAD,
        "head_repository": {"full_name": "visitor/sdk", "owner": {"login": "visitor"}},
        "pull_requests": [],
    }
}

PROBE = """\
# /// script
# [tool.diffcut]
# package = "sdk"
# events = ["a", "b", "end"]
# endings = ["clean"]
# ///
import sdk


def replay(cut):
    text = ""
    for item in sdk.read(cut.url):
        text += item
        cut.content(text)
"""
LAX = """\
import urllib.request


def read(url):
    lines = urllib.request.urlopen(url).read().decode().splitlines()
    items = [line[6:].strip('"') for line in lines if line.startswith("data: ")]
    yield from items
"""
STRICT = LAX + "    if 'end' not in items:\n        raise EOFError('cut short')\n"
CODE = "sdk/__init__.py"
TESTS_ONLY = {"tests/test_read.py": "import sdk\n"}


class Runner:
    def __init__(self, folder):
        self.folder = folder
        self.workspace = folder / "work space"
        self.workspace.mkdir()
        self.summary = folder / "summary.md"
        self.summary.touch()
        self.results = folder / "diffcut-results"
        self.sha = HEAD
        """The commit that the event is for."""
        self.cancel_at = None
        """A file. Once it exists, the step's shell alone is signalled, as in a cancelled job."""
        self.action_path = None
        """Without one, the install step gives way to the diffcut under test."""

    def use(self, inputs, event=PULL_REQUEST):
        """The exit code of the action. `log` and `outputs` keep the rest."""
        assert inputs.keys() <= ACTION["inputs"].keys()
        (self.folder / "event.json").write_text(json.dumps(event))
        self.log, code = "", 0
        self._context = {"github.token": ACTIONS}
        for name, declared in ACTION["inputs"].items():
            default = self._expand(declared.get("default", ""))
            self._context[f"inputs.{name}"] = inputs.get(name, default)
        for step in ACTION["runs"]["steps"]:
            either = [
                re.fullmatch(r"(\S+) ([=!])= '(\w*)'", c) for c in step.get("if", "").split(" || ")
            ]
            holds = ((self._context.get(c[1], "") == c[3]) == (c[2] == "=") for c in either)
            if not code and ("if" not in step or any(holds)):
                code = self._run(step, next(iter(event)))
        self.outputs = {name: self._expand(o["value"]) for name, o in ACTION["outputs"].items()}
        return code

    def _expand(self, text):
        def value(found):
            return next(filter(None, map(self._context.get, found[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) \}\}", value, text)

    def _run(self, step, event_name):
        tools = Path(sys.executable).parent
        if step["id"] == "install" and self.action_path is None:
            self._context["steps.install.outputs.diffcut"] = str(tools / "diffcut")
            return 0
        output, script = self.folder / "output", self.folder / "step.sh"
        output.write_text("")
        script.write_text(step["run"], encoding="utf-8")
        environment = {
            **{name: value for name, value in os.environ.items() if name != "GITHUB_TOKEN"},
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}",
            "RUNNER_TEMP": str(self.folder),
            "GITHUB_ACTION_PATH": str(self.action_path),
            "GITHUB_BASE_REF": "next" if event_name == "pull_request" else "",
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": self.sha,
            "GITHUB_STEP_SUMMARY": str(self.summary),
            **{name: self._expand(text) for name, text in step.get("env", {}).items()},
        }
        with subprocess.Popen(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", script],
            cwd=self.workspace,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as done:
            while self.cancel_at and done.poll() is None:
                if self.cancel_at.exists():
                    done.send_signal(signal.SIGINT)
                    break
                time.sleep(0.05)
            self.log += done.communicate()[0]
        for name, value in (line.split("=", 1) for line in output.read_text().splitlines()):
            self._context[f"steps.{step['id']}.outputs.{name}"] = value
        return done.returncode


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def result(saved):
    return saved("diffcut-results/chat.json")


class Repository:
    """The repository on GitHub: a release, the base branch `next`, and a pull request for it."""

    def __init__(self, runner, registry):
        self.runner, self.registry = runner, registry
        self.folder = runner.folder / "origin"
        self.folder.mkdir()

    def git(self, *args, cwd=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *args]
        return subprocess.check_output(command, cwd=cwd or self.folder, text=True).strip()

    def release(self, code):
        self.registry.publish("sdk", "1.0.0", {CODE: code}, published="2020-01-01")
        write_project(self.folder, "sdk", "1.0.0", {CODE: code})
        with (self.folder / "_backend.py").open("a") as backend:  # It would ship every file.
            backend.write('_NOT_SHIPPED |= {"tests", "my probe.py"}\n')
        self.git("init", "-qb", "main")
        self.commit("main", {"my probe.py": PROBE})
        self.git("tag", "v1.0.0")
        self.git("branch", "next")
        self.git("branch", "change")

    def commit(self, branch, files):
        if self.git("branch", "--show-current") != branch:
            self.git("checkout", "-q", branch)
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-qm", f"Work on {branch}", "--allow-empty")

    def trial_merge(self):
        """What GitHub makes for each push to the pull request."""
        self.git("checkout", "-q", "--detach", "next")
        self.git("merge", "-q", "--no-ff", "-m", "Trial merge", "change")
        self.git("update-ref", "refs/pull/7/merge", "HEAD")
        self.runner.sha = self.git("rev-parse", "HEAD")

    def check_out(self, shallow=False):
        """As actions/checkout does it: detached, and by default with that one commit alone."""
        history = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]
        wanted = ["--depth=1", "--no-tags"] if shallow else history
        merge, cwd = "refs/remotes/pull/7/merge", self.runner.workspace
        self.git("init", "-q", cwd=cwd)
        self.git("config", "remote.origin.url", self.folder.as_uri(), cwd=cwd)
        self.git("fetch", "-q", "origin", *wanted, f"+refs/pull/7/merge:{merge}", cwd=cwd)
        self.git("checkout", "-q", "--force", merge, cwd=cwd)
        return {"probe": "my probe.py", "index-url": self.registry.url}


@pytest.fixture
def repository(runner, tmp_path):
    with Registry(tmp_path / "index") as registry:
        yield Repository(runner, registry)


@pytest.fixture
def checkout(repository):
    """Publishes a release, checks out a change to it, and returns the inputs that measure it."""

    def make(released, changed, unreleased=None, shallow=False):
        repository.release(released)
        repository.commit("next", unreleased or {})
        repository.commit("change", {CODE: changed} if isinstance(changed, str) else changed)
        repository.trial_merge()
        return repository.check_out(shallow)

    return make


def verifying(inputs):
    return {**inputs, "mode": "verify", "budget": "0.1"}


def test_a_fix_is_verified_and_a_later_push_updates_its_comment(
    github, runner, repository, checkout
):
    inputs = verifying(checkout(LAX, STRICT))
    assert runner.use({**inputs, "expect-fix": "true"}) == 0, runner.log
    assert (runner.outputs["outcome"], runner.outputs["exit-code"]) == ("fixed", "0")
    verification = read(runner.results / "verify.json")
    [measured] = verification.results
    assert (verification.expect_fix, measured.guard.order) == (True, "isolated")
    assert (measured.baseline.published, measured.candidate.commit) == (True, runner.sha)
    assert github.requests == []
    assert runner.use({"mode": "comment"}) == 0, runner.log
    [comment] = github.comments
    assert runner.summary.read_text() in comment["body"]
    assert HEAD in comment["body"]

    repository.commit("change", {CODE: LAX, **TESTS_ONLY})
    repository.trial_merge()
    repository.check_out()
    assert runner.use(inputs) == 0, runner.log
    assert runner.use({"mode": "comment"}) == 0, runner.log
    [comment] = github.comments
    assert "nothing to measure" in comment["body"].lower()


def test_a_verified_regression_fails_the_step_and_is_still_posted(github, runner, checkout):
    assert runner.use(verifying(checkout(STRICT, LAX))) == 1, runner.log
    assert (runner.outputs["outcome"], runner.outputs["exit-code"]) == ("regressed", "1")
    report = runner.summary.read_text()
    assert runner.use({"mode": "report"}) == 1, runner.log
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert report in github.comments[0]["body"]


def test_a_changes_own_tests_reach_the_comment_without_a_probe(github, runner, checkout):
    test = (
        "import unittest, sdk\nclass Read(unittest.TestCase):\n    def test_cut(self):\n"
        "        self.assertRaises(EOFError, list, sdk.read('data:,'))\n"
    )
    inputs = verifying(checkout(LAX, {CODE: STRICT, "tests/test_read.py": test}))
    assert runner.use({**inputs, "probe": ""}) == 0, runner.log
    assert runner.outputs["outcome"] == "not-reached"
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert "1 of its own tests fails without the change" in github.comments[0]["body"]
    assert "EOFError not raised" in github.comments[0]["body"]


def test_a_refusal_is_in_the_summary_and_fails_only_the_measuring_job(github, runner, checkout):
    inputs = verifying(checkout(LAX, STRICT))
    with Registry(runner.folder / "empty") as empty:
        assert runner.use({**inputs, "index-url": empty.url}) == 2, runner.log
    assert "--unpublished" in runner.summary.read_text()
    assert (runner.use({"mode": "comment"}), github.requests) == (0, []), runner.log
    assert runner.use({"mode": "report"}) == 2


def test_a_change_to_tests_alone_passes_unless_a_fix_is_expected(runner, checkout):
    inputs = verifying(checkout(STRICT, TESTS_ONLY, unreleased={CODE: LAX}))
    for more, code in [({}, 0), ({"probe": ""}, 0), ({"expect-fix": "true"}, 1)]:
        assert runner.use({**inputs, **more}) == code, runner.log
        assert runner.outputs["outcome"] == "nothing-shipped"
        assert runner.use({"mode": "report"}) == code, runner.log


@pytest.mark.parametrize("baseline", ["latest", "merge-base"])
def test_a_given_baseline_is_verified_against(runner, checkout, baseline):
    inputs = verifying(checkout(STRICT, TESTS_ONLY, unreleased={CODE: LAX}))
    runner.use({**inputs, "baseline": baseline})
    expected = "regressed" if baseline == "latest" else "nothing-shipped"
    assert runner.outputs["outcome"] == expected, runner.log


@pytest.mark.parametrize("meanwhile", ["a commit", "the merge"])
def test_the_base_branch_may_move_before_the_checkout(runner, repository, monkeypatch, meanwhile):
    repository.release(STRICT)
    repository.commit("next", {CODE: LAX})
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00Z")  # Git prefers the newest base.
    repository.commit("change", TESTS_ONLY)
    repository.trial_merge()
    repository.commit("next", {"sdk/more.py": ""})
    if meanwhile == "the merge":
        repository.git("merge", "-q", "--no-edit", "change")
    assert runner.use(verifying(repository.check_out())) == 0, runner.log
    assert runner.outputs["outcome"] == "nothing-shipped"


def test_a_shallow_checkout_is_told_what_to_set(runner, checkout, verified):
    earlier = verified(file="diffcut-results/verify.json")
    assert runner.use(verifying(checkout(STRICT, LAX, shallow=True))) == 2
    assert "fetch-depth: 0" in runner.log
    assert (runner.outputs["outcome"], earlier.exists()) == ("", False)


@pytest.mark.parametrize(
    "probe", ["my probe.py\n\n  other.py\n", ""], ids=["given", "the project's"]
)
def test_several_probes_make_one_file_and_one_comment(github, runner, checkout, probe):
    listed = {} if probe else {"diffcut.toml": 'probes = ["my probe.py", "other.py"]'}
    inputs = verifying(checkout(LAX, STRICT, unreleased={"other.py": PROBE, **listed}))
    assert runner.use({**inputs, "probe": probe}) == 0, runner.log
    [file] = runner.results.iterdir()
    assert [Path(r.probe.name).stem for r in read(file).results] == ["my probe", "other"]
    assert (runner.use({"mode": "comment"}), len(github.comments)) == (0, 1), runner.log


def test_without_a_mode_or_a_probe_it_verifies_as_the_examples_do(runner, checkout):
    inputs = checkout(LAX, STRICT, unreleased={"diffcut.toml": 'probes = ["my probe.py"]'})
    assert runner.use({**inputs, "probe": "", "budget": "0.1"}) == 0, runner.log
    assert runner.outputs["outcome"] == "fixed"


def test_a_fix_is_measured_and_posted(github, runner, checkout):
    inputs = {**checkout(LAX, STRICT), "expect-fix": "true", "onto-release": "true"}
    assert runner.use(inputs) == 0, runner.log
    assert runner.outputs == {
        "results": str(runner.results),
        "exit-code": "0",
        "outcome": "",
        "comment-url": "",
    }
    measured = read(runner.results / "my-probe-py.json")
    assert [row.change for row in measured.rows].count("fixed") == 3
    assert (measured.expect_fix, measured.guard.order) == (True, "isolated")
    assert github.requests == []

    assert runner.use({"mode": "comment"}) == 0, runner.log
    [comment] = github.comments
    assert "1.0.0" in runner.summary.read_text()
    assert runner.summary.read_text() in comment["body"]
    assert runner.outputs["comment-url"] == comment["html_url"]


def test_a_regression_fails_the_step_and_is_still_posted(github, runner, checkout):
    assert runner.use(checkout(STRICT, LAX)) == 1, runner.log
    assert runner.outputs["exit-code"] == "1"
    measured, report = read(runner.results / "my-probe-py.json"), runner.summary.read_text()
    assert (measured.baseline.published, measured.guard.order) == (True, "contains-release")
    assert runner.use({"mode": "report"}) == 1, runner.log
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert report in github.comments[0]["body"]


@pytest.mark.parametrize("mode", ["measure", "verify"])
def test_a_pull_request_cannot_weaken_its_probe(runner, checkout, mode):
    blind = PROBE.replace('"clean"', '"abort"')
    inputs = checkout(STRICT, {CODE: LAX, "my probe.py": blind})
    assert runner.use(verifying(inputs) if mode == "verify" else inputs) == 1, runner.log
    assert "as it was at commit" in runner.summary.read_text()


def test_measuring_needs_the_base_branch_too(runner, checkout):
    assert runner.use(checkout(STRICT, LAX, shallow=True)) == 2
    assert "::error::The probe and the project file come from the base branch" in runner.log


def test_shards_are_merged(runner, checkout):
    inputs = {
        **checkout(LAX, STRICT),
        "as-of": "2021-01-01T12:00:00Z",
        "args": "--endings=clean,drop\n\n  --jobs\n1\n",
        "results": "../shards",
    }
    assert runner.use({**inputs, "shard": "1/2"}) == 0, runner.log
    assert runner.use({"mode": "report", "results": "../shards"}) == 2
    assert "2/2 is missing" in runner.log
    assert runner.use({**inputs, "shard": "2/2"}) == 0, runner.log
    runner.summary.write_text("")
    assert runner.use({"mode": "report", "results": "../shards"}) == 0, runner.log
    assert "8 cuts" in runner.summary.read_text()
    assert "2021-01-01" in runner.summary.read_text()


@pytest.mark.parametrize("name", ["artifact/chat.json", "artifact/chat.json.xz", "chat.json.xz"])
def test_results_may_be_compressed_or_lie_in_a_folder(github, runner, saved, name):
    saved(f"diffcut-results/{name}")
    assert (runner.use({"mode": "comment"}), len(github.comments)) == (0, 1), runner.log
    assert runner.use({"mode": "report"}) == 0, runner.log
    assert "1.1.0" in runner.summary.read_text()


@pytest.mark.parametrize("mode", ["measure", "verify"])
def test_a_cancelled_job_keeps_its_rows(runner, checkout, mode):
    runner.cancel_at = runner.folder / "waiting"
    waits = f"open({str(runner.cancel_at)!r}, 'w'); __import__('time').sleep(60)"
    fixed = STRICT.replace("'end' not in items", "len(items) < 2")
    inputs = checkout(LAX, f"{fixed}    if items == ['a', 'b']:\n        {waits}\n")
    args = "--jobs=1\n--timeout=60\n--no-sandbox"
    assert runner.use({**inputs, "mode": mode, "args": args}) == 130, runner.log
    [file] = runner.results.iterdir()
    [saved] = read(file).results if mode == "verify" else [read(file)]
    assert ([row.k for row in saved.rows], saved.plan.complete) == ([0, 1, 3], False)
    assert runner.outputs["outcome"] == ""


def test_inputs_are_not_run_and_a_failed_run_leaves_no_result(runner, saved):
    earlier = saved("diffcut-results/absent.json")
    text = '"; touch ran; $(touch ran) `touch ran`'
    assert runner.use({"probe": "absent", "candidate": text, "baseline": text}) == 2
    assert runner.use({"probe": text, "shard": text, "as-of": text, "args": text}) == 2
    for name in ("probe", "candidate", "budget"):
        assert runner.use({"mode": "verify", name: text}) == 2
    assert list(runner.workspace.iterdir()) == []
    assert not earlier.exists()


@pytest.mark.parametrize(
    ("inputs", "event", "message"),
    [
        ({"mode": "post"}, "push", "mode must be"),
        ({"mode": "measure"}, "push", "Give probe"),
        ({"probe": "p", "expect-fix": "yes"}, "push", "expect-fix must be true or false"),
        ({"probe": "p", "onto-release": ""}, "push", "onto-release must be true or false"),
        ({"probe": "p", "results": "a\nb"}, "push", "results must be one folder"),
        ({"probe": "p"}, "pull_request_target", "Measuring runs the candidate's code"),
        ({"probe": "p"}, "workflow_run", "Measuring runs the candidate's code"),
        ({"probe": "p", "budget": "5"}, "push", "budget does not go with"),
        ({"mode": "verify", "shard": "1/2"}, "push", "shard does not go with"),
        ({"mode": "verify", "onto-release": "true"}, "push", "onto-release does not go with"),
        ({"mode": "verify", "expect-fix": "yes"}, "push", "expect-fix must be true or false"),
        ({"mode": "verify"}, "pull_request_target", "Measuring runs the candidate's code"),
        ({"mode": "verify"}, "workflow_run", "Measuring runs the candidate's code"),
        ({"mode": "comment", "results": "absent"}, "push", "There is no result file in"),
        ({"mode": "comment"}, "push", "A push event has no pull request"),
    ],
)
def test_bad_inputs_are_refused(runner, result, inputs, event, message):
    assert runner.use(inputs, {event: {}}) == 2
    assert f"::error::{message}" in runner.log


def test_a_forks_pull_request_is_found_by_its_commit(github, runner, verified):
    verified(file="diffcut-results/verify.json")
    github.add_pull(5, "visitor/other-fork", BRANCH, HEAD)
    github.add_pull(7, "visitor/sdk", BRANCH, "older")
    github.add_pull(8, "visitor/sdk", BRANCH, HEAD)
    assert runner.use({"mode": "comment"}, WORKFLOW_RUN) == 0, runner.log
    assert [comment["number"] for comment in github.comments] == [8]
    assert HEAD in github.comments[0]["body"]
    assert list(runner.workspace.iterdir()) == []
    assert ACTIONS not in runner.log


@pytest.mark.parametrize(
    ("commits", "code", "message"),
    [(["newer"], 0, "::notice::No open pull request"), ([HEAD] * 2, 2, "Pull requests 7 and 8")],
)
def test_nothing_is_posted_without_exactly_one(github, runner, result, commits, code, message):
    for number, sha in enumerate(commits, 7):
        github.add_pull(number, "visitor/sdk", BRANCH, sha)
    assert runner.use({"mode": "comment"}, WORKFLOW_RUN) == code
    assert message in runner.log
    assert github.comments == []


def test_a_failed_search_fails_the_step(github, runner, result):
    github.fail("GET", problem(403, "Resource not accessible by integration"), path="/pulls")
    assert runner.use({"mode": "comment"}, WORKFLOW_RUN) != 0
    assert "403" in runner.log


def test_a_named_pull_request_and_a_read_only_token(github, runner, result):
    assert runner.use({"mode": "comment", "pr": "acme/sdk#8", "token": FORK}) == 0, runner.log
    assert "may not comment on acme/sdk#8" in runner.log
    assert "1.1.0" in runner.summary.read_text()
    assert runner.outputs["comment-url"] == ""


@pytest.mark.real
def test_it_installs_itself_from_its_checkout(github, runner, result, checkout, tmp_path):
    runner.action_path = tmp_path / "action"
    for name in ("action", "diffcut", "envs", "probes"):
        shutil.copytree(ROOT / name, runner.action_path / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, runner.action_path)
    for module in ("venv", "pip"):
        (runner.workspace / f"{module}.py").write_text("raise SystemExit('the checkout ran')")
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert len(github.comments) == 1
    [packages] = runner.folder.glob("diffcut-comment-*/lib/*/site-packages")
    assert not (packages / "uv").exists()
    assert runner.use(checkout(LAX, STRICT)) == 0, runner.log

    (runner.action_path / "pyproject.toml").unlink()  # A second use installs nothing.
    assert runner.use({"mode": "report"}) == 0, runner.log
