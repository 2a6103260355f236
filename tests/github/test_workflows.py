"""The documented workflows and the action, as text."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from diffcut._builds.npm.conda import _rattler
from diffcut._system.cache import Cache

ROOT = Path(__file__).parents[2]
DOC = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
WORKFLOWS = re.findall(r"```yaml\n(.*?)```", DOC, re.S)
ACTION_TEXT = (ROOT / "action.yml").read_text(encoding="utf-8")
ACTION = yaml.safe_load(ACTION_TEXT)
PUBLIC_NAME = "OWNER/diffcut@REF"
LINTERS = ["actionlint", "shellcheck"]


@pytest.fixture(scope="module")
def search_path(tmp_path_factory):
    """A PATH with actionlint, and with shellcheck, without which it passes over every script."""
    if all(map(shutil.which, LINTERS)):
        return os.environ["PATH"]
    folder = tmp_path_factory.mktemp("linters")
    rattler = _rattler(Cache(folder / "cache"))

    async def fetch():
        records = await rattler.solve(
            ["conda-forge"],
            ["actionlint ==1.7.12", "shellcheck ==0.11.0"],
            gateway=rattler.Gateway(cache_dir=folder / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, folder / "env", folder / "downloads", show_progress=False)

    asyncio.run(fetch())
    return f"{folder / 'env' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def lint(tmp_path, search_path):
    """What actionlint finds in a workflow, in a repository that holds the action."""

    def run(workflow):
        (tmp_path / ".git").mkdir(exist_ok=True)
        (tmp_path / "action.yml").write_text(ACTION_TEXT, encoding="utf-8")
        file = tmp_path / ".github" / "workflows" / "check.yml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(workflow.replace(PUBLIC_NAME, "./"), encoding="utf-8")
        done = subprocess.run(
            ["actionlint", "-oneline"],
            cwd=tmp_path,
            env={"PATH": search_path},
            capture_output=True,
            text=True,
        )
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return done.stdout

    return run


def action_as_workflow():
    """actionlint reads steps only in a workflow."""
    job = {
        "runs-on": "ubuntu-latest",
        "outputs": {name: output["value"] for name, output in ACTION["outputs"].items()},
        "steps": ACTION["runs"]["steps"],
    }
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    document = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    return yaml.safe_dump(document, width=10_000)


@pytest.mark.real
def test_actionlint_passes_the_workflows_and_the_action(lint):
    assert [lint(text) for text in [*WORKFLOWS, action_as_workflow()]] == [""] * 4


@pytest.mark.real
def test_actionlint_would_see_a_fault(lint):
    assert 'input "mood" is not defined' in lint(WORKFLOWS[0].replace("mode:", "mood:"))
    assert '"shart" is not defined' in lint(action_as_workflow().replace("s.shard", "s.shart"))
    assert "SC2086" in lint(action_as_workflow().replace("mkdir -p", "mkdir -p $RESULTS"))


def test_no_script_holds_an_expression():
    jobs = [job for text in WORKFLOWS for job in yaml.safe_load(text)["jobs"].values()]
    scripts = [step.get("run", "") for job in [*jobs, ACTION["runs"]] for step in job["steps"]]
    assert any(scripts)
    assert [script for script in scripts if "${{" in script] == []


def test_only_the_commenting_step_gets_the_token():
    holders = [step["id"] for step in ACTION["runs"]["steps"] if "token" in str(step).lower()]
    assert holders == ["comment"]


@pytest.mark.parametrize("text", WORKFLOWS, ids=["branches", "forks", "shards"])
def test_no_job_has_both_the_code_and_a_right_to_write(text):
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {}
    assert "secrets." not in text
    for job in workflow["jobs"].values():
        checkouts = [step for step in job["steps"] if "checkout" in step.get("uses", "")]
        assert all(step["with"]["persist-credentials"] is False for step in checkouts)
        assert not (checkouts and "write" in job["permissions"].values())


def test_the_workflow_for_forks_waits_for_the_others_by_their_name():
    branches, forks, shards = map(yaml.safe_load, WORKFLOWS)
    trigger = forks[True]["workflow_run"]  # YAML reads the key `on` as true.
    assert trigger["workflows"] == [branches["name"]] == [shards["name"]]


def test_every_input_and_output_is_documented():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    section = reference.partition("## The Action")[2].partition("\n## ")[0]
    names = re.findall(r"^- `([\w-]+)`:", section, re.M)
    assert sorted(names) == sorted([*ACTION["inputs"], *ACTION["outputs"]])
