import subprocess

from diffcut._probe.probe import Probe
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system.files import ENVS
from support.npm_registry import write_project


def test_read_back_lists_every_copy_from_the_top_down(npm, tmp_path):
    modules = tmp_path / "environment/node_modules"
    files = {"index.js": "", "esm/package.json": "{}"}
    write_project(modules / "@a/sdk", "@a/sdk", "1.0.0", files)
    write_project(modules / "@a/sdk/node_modules/dep", "dep", "1.0.0", {})
    write_project(modules / "dep", "dep", "2.0.0", {})
    write_project(modules / "dep-v3", "dep", "3.0.0", {})
    write_project(modules / ".cache", "hidden", "1.0.0", {})
    found = npm.read_back(modules.parent)
    assert [(one.name, one.version) for one in found] == [
        ("@a/sdk", "1.0.0"),
        ("dep", "2.0.0"),
        ("dep-v3", "3.0.0"),
        ("dep", "1.0.0"),
    ]
    assert (found[0].root, found[0].files) == (modules / "@a/sdk", ("esm/package.json", "index.js"))


def test_installed_here_is_the_nearest_copy(npm, home):
    assert npm.installed_here("@a/sdk") is None
    write_project(home / "node_modules/@a/sdk", "@a/sdk", "1.0.0", {})
    assert npm.installed_here("@a/sdk") == "1.0.0"
    write_project(home / "work/node_modules/@a/sdk", "@a/sdk", "2.0.0", {})
    assert npm.installed_here("@a/sdk") == "2.0.0"


def test_a_probe_imports_from_the_environment_not_from_its_own_folder(npm, home, tmp_path, said):
    environment, scratch = tmp_path / "environment", tmp_path / "scratch"
    for folder in (environment, home / "work"):
        code = {"index.js": f"console.log('{folder.name}')"}
        write_project(folder / "node_modules/sdk", "sdk", "1.0.0", code)
    scratch.mkdir()
    before = sorted(environment.rglob("*"))
    probe = home / "work/sdk.mjs"
    read = Probe("sdk", probe, "import 'sdk'", "npm", "sdk", ())
    launch = npm.launch(environment, npm.interpreter({}), read, scratch / "first")
    node, worker, copy, original = launch.argv
    assert subprocess.check_output([node, copy], text=True) == "environment\n"
    assert (worker, original) == (str(ENVS / "node_worker.mjs"), str(probe))
    assert sorted(environment.rglob("*")) == before
    assert not [text for text in said if str(tmp_path) in text]

    write_project(tmp_path / "node_modules/stray", "stray", "1.0.0", {})
    npm.sandbox = Sandbox(is_wanted=False)
    npm.launch(environment, npm.interpreter({}), read, scratch / "second")
    assert f"Node will look in {tmp_path / 'node_modules'}" in said[-1]
