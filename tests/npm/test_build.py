import json
import subprocess
from pathlib import Path

import pytest

from diffcut._builds.ecosystem import Recipe
from diffcut._common.errors import MeasureError
from diffcut._system.cache import Cache
from support.npm_registry import write_files, write_project, write_workspace

BUILT = {"main": "dist.js", "scripts": {"build": "cp source.js dist.js"}}


@pytest.fixture
def build(tmp_path):
    def build(npm, root, command=None):
        project = npm.find_project(root, "sdk", None)
        return npm.build_project(project, npm.interpreter({}), command, tmp_path / "out")

    return build


@pytest.fixture
def source(tmp_path):
    return write_project(tmp_path / "source", "sdk", "1.0.0", {"source.js": ""}, extra=BUILT)


def write_monorepo(root, spec, dependencies=(), **fields):
    """The build of `sdk` works only once `core` has been built and linked."""
    write_workspace(root, {"unrelated": ("1.0.0", {}, [])}, extra=fields)
    code = {"source.js": "export default 'from source';"}
    write_project(root / "packages/core", "@a/core", "1.0.0", code, extra=BUILT)
    script = {**BUILT, "scripts": {"build": "node source.js && cp source.js dist.js"}}
    code = {"source.js": "export { default } from '@a/core';"}
    needs = [f"@a/core@{spec}", *dependencies]
    write_project(root / "packages/sdk", "sdk", "1.0.0", code, dependencies=needs, extra=script)
    return root


def test_a_workspace_gives_the_package_then_its_siblings(
    npm, registry, tmp_path, build, install, imported
):
    registry.publish("@a/core", "1.0.0", {"index.js": "export default 'published';"})
    package, *siblings = build(npm, write_monorepo(tmp_path / "source", "^1"))
    assert [archive.name for archive in (package, *siblings)] == ["sdk", "@a/core"]
    folder = install(npm, Recipe(npm.interpreter({}), package, tuple(siblings)))
    assert imported(folder, "sdk") == "from source"


@pytest.mark.real
@pytest.mark.parametrize(
    ("manager", "spec", "files"),
    [
        ("npm@12.2.3", "^1", {}),
        ("pnpm@10.26.1", "workspace:*", {"pnpm-workspace.yaml": "packages: [packages/*]"}),
        ("pnpm@12.30.1", "workspace:*", {"pnpm-workspace.yaml": "packages: [packages/*]"}),
        ("yarn@1.22.22", "^1", {}),
        ("yarn@4.18.1", "workspace:^", {"yarn.lock": ""}),
    ],
)
def test_each_tool(
    new_npm, registry, shared_cache_dir, tmp_path, build, install, imported, manager, spec, files
):
    registry.token = "s3cr3t"
    registry.publish("@corp/dep", "1.0.0", {})
    login = f"{registry.url.removeprefix('http:')}:_authToken=s3cr3t"
    write_files(Path.cwd(), {".npmrc": f"@corp:registry={registry.url}\n{login}"})
    npm = new_npm(index_url=None, cache=Cache(shared_cache_dir), install_scripts=True)
    needs = ["ms@2.1.3", "@corp/dep@1.0.0"]
    root = write_monorepo(tmp_path / "source", spec, needs, packageManager=manager)
    package, *siblings = build(npm, write_files(root, files))
    folder = install(npm, Recipe(npm.interpreter({}), package, tuple(siblings)))
    assert imported(folder, "sdk") == "from source"


def test_the_version_is_the_one_that_the_build_wrote(npm, tmp_path, build):
    root = write_project(tmp_path / "source", "sdk", None, {"index.js": ""})
    git = "git -c user.name=test -c user.email=test@example.com"
    steps = f"git init -q && git add . && {git} commit -qm first && git tag v1.2.3"
    subprocess.run(steps, shell=True, cwd=root, check=True)
    assert build(npm, root)[0].version == "1.2.3"


def test_a_failed_build_shows_its_log(npm, source, build):
    (source / "source.js").unlink()
    with pytest.raises(
        MeasureError, match=r"(?s)build script of sdk failed.*source\.js.*whole log"
    ):
        build(npm, source)


def test_a_package_that_was_not_built(npm, source, build):
    with pytest.raises(MeasureError, match=r"without its entry point dist\.js"):
        build(npm, source, "true")


def test_a_command_replaces_the_build(npm, tmp_path, build):
    scripts = {"scripts": {"build": "false", "prepack": "false"}}
    root = write_project(tmp_path / "source", "sdk", "1.0.0", {}, extra=scripts)
    assert [archive.name for archive in build(npm, root, "node -v > index.js")] == ["sdk"]


def test_tarballs_that_a_command_leaves_are_taken(npm, tmp_path, build, said):
    members = {name: ("1.0.0", {"index.js": ""}, []) for name in ("core", "unpacked")}
    members["sdk"] = ("1.0.0", {"index.js": ""}, list(members))
    root = write_workspace(tmp_path / "source", members)
    command = 'npm pack --pack-destination "$DIFFCUT_OUT" -w '
    with pytest.raises(MeasureError, match="left tarballs of core"):
        build(npm, root, command + "core")
    assert [archive.name for archive in build(npm, root, command + "sdk")] == ["sdk", "core"]
    assert said == ["The build command did not pack unpacked, so a release is used."]


def test_a_tool_that_diffcut_lacks(npm, tmp_path, build):
    root = write_monorepo(tmp_path / "source", "^1", packageManager="bun@1.2.0")
    with pytest.raises(MeasureError, match="not a version of npm, pnpm or yarn"):
        build(npm, root)


@pytest.mark.real
@pytest.mark.parametrize(
    ("manager", "runner", "settings"),
    [
        ("pnpm@10.26.1", {"nx": "22.4.5"}, ("nx.json", "targetDefaults")),
        ("npm@11.6.0", {"turbo": "2.9.14"}, ("turbo.json", "tasks")),
    ],
)
def test_a_task_runner_knows_the_steps_before_build(
    new_npm, shared_cache_dir, tmp_path, build, install, imported, manager, runner, settings
):
    spec = "workspace:*" if "pnpm" in manager else "*"
    root = write_monorepo(tmp_path / "source", spec, packageManager=manager, devDependencies=runner)
    scripts = {"generate": "cp template.js source.js", **BUILT["scripts"]}
    (root / "packages/core/source.js").rename(root / "packages/core/template.js")
    write_project(
        root / "packages/core", "@a/core", "1.0.0", {}, extra={**BUILT, "scripts": scripts}
    )
    tasks = {"build": {"dependsOn": ["^build", "generate"]}, "generate": {}}
    write_files(root, {settings[0]: json.dumps({settings[1]: tasks})})
    if "pnpm" in manager:
        write_files(root, {"pnpm-workspace.yaml": "packages: [packages/*]"})
    npm = new_npm(index_url=None, cache=Cache(shared_cache_dir))
    package, *siblings = build(npm, root)
    folder = install(npm, Recipe(npm.interpreter({}), package, tuple(siblings)))
    assert imported(folder, "sdk") == "from source"


def test_where_the_task_runner_fails_the_packages_own_scripts_are_tried(
    npm, registry, said, tmp_path, build
):
    code = {"index.js": "#!/usr/bin/env node\nconsole.error('Error: no website'); process.exit(1)"}
    registry.publish("turbo", "1.0.0", code, extra={"bin": "index.js"})
    root = write_monorepo(tmp_path / "source", "^1", devDependencies={"turbo": "1"})
    write_files(root, {"turbo.json": "{}"})
    assert [archive.name for archive in build(npm, root)] == ["sdk", "@a/core"]
    assert "Error: no website" in said[-1]


@pytest.mark.real
def test_the_pnpm_that_dev_engines_names_is_the_one_that_builds(
    new_npm, shared_cache_dir, tmp_path, build
):
    fields = {"devEngines": {"packageManager": {"name": "pnpm", "version": "^11.0.0"}}}
    scripts = {"build": "echo $npm_config_user_agent > dist.js"}
    extra = {**BUILT, **fields, "scripts": scripts}
    root = write_project(tmp_path / "source", "sdk", "1.0.0", {}, extra=extra)
    build(new_npm(index_url=None, cache=Cache(shared_cache_dir)), root)
    assert (root / "dist.js").read_text().startswith("pnpm/11.")
