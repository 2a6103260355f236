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

from diffcut._model.saved import read
from support.github import ACTIONS, FORK, REPOSITORY, problem
from support.pypi_registry import Registry, write_project

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
PULL_REQUEST = {"pull_request": {"number": 7}}
BRANCH = "fix/$(touch${IFS}ran)&head=a#é"
WORKFLOW_RUN = {
    "workflow_run": {
        "head_branch": BRANCH,
        "head_sha": "abc",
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


class Runner:
    def __init__(self, folder):
        self.folder = folder
        self.workspace = folder / "work space"
        self.workspace.mkdir()
        self.summary = folder / "summary.md"
        self.summary.touch()
        self.results = folder / "diffcut-results"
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
            condition = step.get("if") and re.fullmatch(r"(\S+) == '(\w+)'", step["if"])
            if not code and (not condition or self._context[condition[1]] == condition[2]):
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


@pytest.fixture
def checkout(runner, tmp_path):
    """Publishes a release, checks out a change to it, and returns the inputs that measure it."""

    def git(*args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *args], cwd=runner.workspace, check=True)

    def commit(code):
        write_project(runner.workspace, "sdk", "1.0.0", {"sdk/__init__.py": code})
        git("add", ".")
        git("commit", "-qm", "Read the stream")

    def make(released, changed):
        registry.publish("sdk", "1.0.0", {"sdk/__init__.py": released}, published="2020-01-01")
        (runner.workspace / "my probe.py").write_text(PROBE)
        git("init", "-qb", "first")
        commit(released)
        git("tag", "v1.0.0")
        git("commit", "-qm", "Unreleased work", "--allow-empty")
        git("update-ref", "refs/remotes/origin/next", "HEAD")
        git("checkout", "-qb", "change", "v1.0.0")
        commit(changed)
        # As actions/checkout leaves it: detached, at GitHub's merge of the pull request.
        git("checkout", "-q", "--detach", "origin/next")
        git("merge", "-q", "--no-edit", "change")
        git("branch", "-qD", "change", "first")
        return {"probe": "my probe.py", "index-url": registry.url}

    with Registry(tmp_path / "index") as registry:
        yield make


def test_a_fix_is_measured_and_posted(github, runner, checkout):
    inputs = {**checkout(LAX, STRICT), "expect-fix": "true", "onto-release": "true"}
    assert runner.use(inputs) == 0, runner.log
    assert runner.outputs == {"results": str(runner.results), "exit-code": "0", "comment-url": ""}
    assert "Fixed at 3 of 4 cuts" in runner.summary.read_text()
    measured = read(runner.results / "my-probe-py.json")
    assert (measured.expect_fix, measured.guard.order) == (True, "isolated")
    assert github.requests == []

    assert runner.use({"mode": "comment"}) == 0, runner.log
    [comment] = github.comments
    assert "Fixed at 3 of 4 cuts" in comment["body"]
    assert runner.outputs["comment-url"] == comment["html_url"]


def test_a_regression_fails_the_step_and_is_still_posted(github, runner, checkout):
    assert runner.use(checkout(STRICT, LAX)) == 1, runner.log
    assert runner.outputs["exit-code"] == "1"
    assert runner.use({"mode": "report"}) == 1, runner.log
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert "regressed" in github.comments[0]["body"].lower()


@pytest.mark.slow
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
    assert "of 8 cuts" in runner.summary.read_text()
    assert "2021-01-01" in runner.summary.read_text()


def test_results_may_lie_in_a_folder_for_each_artifact(github, runner, saved):
    saved("diffcut-results/diffcut-result/chat.json")
    assert (runner.use({"mode": "comment"}), len(github.comments)) == (0, 1), runner.log
    runner.use({"mode": "report"})
    assert "Fixed at 1 of 1 cut" in runner.summary.read_text()


def test_a_cancelled_job_keeps_its_rows(runner, checkout):
    runner.cancel_at = runner.folder / "waiting"
    waits = f"open({str(runner.cancel_at)!r}, 'w'); __import__('time').sleep(60)"
    inputs = checkout(LAX, f"{LAX}    if len(items) == 2:\n        {waits}\n")
    assert runner.use({**inputs, "args": "--jobs=1\n--timeout=60"}) == 130, runner.log
    saved = read(runner.results / "my-probe-py.json")
    assert ([row.k for row in saved.rows], saved.plan.complete) == ([0, 1], False)


def test_inputs_are_not_run_and_a_failed_run_leaves_no_result(runner, saved):
    earlier = saved("diffcut-results/absent.json")
    text = '"; touch ran; $(touch ran) `touch ran`'
    assert runner.use({"probe": "absent", "candidate": text, "baseline": text}) == 2
    assert runner.use({"probe": text, "shard": text, "as-of": text, "args": text}) == 2
    assert list(runner.workspace.iterdir()) == []
    assert not earlier.exists()


@pytest.mark.parametrize(
    ("inputs", "event", "message"),
    [
        ({"mode": "post"}, "push", "mode must be"),
        ({}, "push", "Give probe"),
        ({"probe": "p", "expect-fix": "yes"}, "push", "expect-fix must be true or false"),
        ({"probe": "p", "onto-release": ""}, "push", "onto-release must be true or false"),
        ({"probe": "p", "results": "a\nb"}, "push", "results must be one folder"),
        ({"probe": "p"}, "pull_request_target", "Measuring runs the candidate's code"),
        ({"probe": "p"}, "workflow_run", "Measuring runs the candidate's code"),
        ({"mode": "comment", "results": "absent"}, "push", "There is no result file in"),
        ({"mode": "comment"}, "push", "A push event has no pull request"),
    ],
)
def test_bad_inputs_are_refused(runner, result, inputs, event, message):
    assert runner.use(inputs, {event: {}}) == 2
    assert f"::error::{message}" in runner.log


def test_a_forks_pull_request_is_found_by_its_commit(github, runner, result):
    github.add_pull(5, "visitor/other-fork", BRANCH, "abc")
    github.add_pull(7, "visitor/sdk", BRANCH, "older")
    github.add_pull(8, "visitor/sdk", BRANCH, "abc")
    assert runner.use({"mode": "comment"}, WORKFLOW_RUN) == 0, runner.log
    assert [comment["number"] for comment in github.comments] == [8]
    assert list(runner.workspace.iterdir()) == []
    assert ACTIONS not in runner.log


@pytest.mark.parametrize(
    ("commits", "code", "message"),
    [(["newer"], 0, "::notice::No open pull request"), (["abc"] * 2, 2, "Pull requests 7 and 8")],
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
    assert "Fixed" in runner.summary.read_text()
    assert runner.outputs["comment-url"] == ""


@pytest.mark.real
def test_it_installs_itself_from_its_checkout(github, runner, result, tmp_path):
    runner.action_path = tmp_path / "action"
    for name in ("diffcut", "envs", "probes"):
        shutil.copytree(ROOT / name, runner.action_path / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, runner.action_path)
    for module in ("venv", "pip"):
        (runner.workspace / f"{module}.py").write_text("raise SystemExit('the checkout ran')")
    assert runner.use({"mode": "comment"}) == 0, runner.log
    assert len(github.comments) == 1

    (runner.action_path / "pyproject.toml").unlink()  # A second use installs nothing.
    assert runner.use({"mode": "report"}) == 0, runner.log
