import pytest

from diffcut._builds.npm.projects import Workspace, workspace_root
from diffcut._builds.npm.tools import NPM, PNPM, YARN_BERRY, YARN_CLASSIC, detect
from diffcut._common.errors import UsageError
from support.npm_registry import write_files, write_project, write_workspace


@pytest.fixture
def root(tmp_path):
    return write_workspace(tmp_path / "source", {"@a/sdk": ("1.0.0", {}, [])})


def test_namesakes_outside_the_workspace_are_passed_over(npm, root):
    for folder in ("node_modules/@a/sdk", "test/fixtures/sdk", "packages/@a/sdk/dist"):
        write_project(root / folder, "@a/sdk", "1.0.0", {})
    write_files(root, {"test/broken/package.json": "{"})
    assert npm.find_project(root, "@a/sdk", None).folder == root / "packages/@a/sdk"


def test_several_packages_of_one_name(npm, root):
    write_project(root / "packages/old", "@a/sdk", "0.1.0", {})
    with pytest.raises(UsageError, match=r"(?s)packages/@a/sdk, packages/old.*#subdirectory="):
        npm.find_project(root, "@a/sdk", None)
    assert npm.find_project(root, "@a/sdk", "packages/old/").folder == root / "packages/old"


def test_no_package_of_that_name(npm, root):
    with pytest.raises(UsageError, match=r"(?s)named other\. Found: @a/sdk.*#subdirectory="):
        npm.find_project(root, "other", None)


@pytest.mark.parametrize("subdirectory", ["absent", ".."])
def test_a_subdirectory_must_be_in_the_source(npm, root, subdirectory):
    with pytest.raises(UsageError, match="no folder"):
        npm.find_project(root, "@a/sdk", subdirectory)


def test_pnpm_globs(tmp_path):
    globs = "packages: ['./libs/**/*', '!**/test/**', '{x,y}/', apps/*]"
    write_files(tmp_path, {"pnpm-workspace.yaml": globs})
    folders = ["libs/a", "libs/a/b", "libs/test/a", "y", "z", "apps/a", "apps/a/b"]
    members = [f for f in folders if workspace_root(tmp_path / f, tmp_path) == tmp_path]
    assert members == ["libs/a", "libs/a/b", "y", "apps/a"]


def test_which_siblings_are_built_and_which_are_taken(npm, root):
    members = {
        "core": ("1.0.0", {}, ["types@workspace:*"]),
        "types": ("1.0.0", {}, []),
        "bundler": ("1.0.0", {}, []),
        "test-helpers": ("1.0.0", {}, ["sdk"]),
        "moved-on": ("2.0.0", {}, []),
    }
    write_workspace(root, members)
    tools = {"devDependencies": {"bundler": "*", "test-helpers": "*"}}
    needs = ["core@^1", "moved-on@^1"]
    write_project(root / "packages/sdk", "sdk", "1.0.0", {}, dependencies=needs, extra=tools)
    workspace = Workspace.around(npm.find_project(root, "sdk", None))
    taken = workspace.needed_to_run(workspace.package)
    assert [member.name for member in taken] == ["sdk", "core", "types"]
    built = [member.name for member in workspace.build_order()]
    assert built == ["types", "core", "bundler", "sdk"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, (NPM, None)),
        ({"package.json": '{"packageManager": "pnpm@9.1.0+sha512.ab"}'}, (PNPM, "9.1.0")),
        ({"package.json": '{"packageManager": "yarn@4.1.0"}'}, (YARN_BERRY, "4.1.0")),
        ({"package.json": '{"packageManager": "bun@1.1.0"}'}, None),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, (PNPM, "^8")),
        ({"yarn.lock": "# yarn lockfile v1"}, (YARN_CLASSIC, "^1")),
        ({"yarn.lock": "__metadata:\n  version: 8"}, (YARN_BERRY, "^4")),
    ],
)
def test_the_repositorys_tool(tmp_path, files, expected):
    assert detect(write_files(tmp_path, files)) == expected
