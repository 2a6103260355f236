import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from diffcut._builds.ecosystem import Project, Recipe
from diffcut._common.errors import MeasureError
from support.pypi_registry import pack, write_project, write_workspace
from support.pypi_steps import install, output_of


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "tree"


@pytest.fixture
def build(pypi, tree, tmp_path):
    def build(command=None, root=tree, pypi=pypi):
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        project = pypi.find_project(root, "sdk", None)
        wheels = pypi.build_project(project, pypi.interpreter({}), command, out)
        assert all(wheel.path.is_relative_to(out) for wheel in wheels)
        return wheels

    return build


def modules(wheel):
    with zipfile.ZipFile(wheel.path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist() if ".py" in name}


def names(wheels):
    return [wheel.name for wheel in wheels]


def append(folder, text):
    with (folder / "pyproject.toml").open("a") as file:
        file.write(text)


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", *author, *arguments], cwd=folder, check=True, capture_output=True)


def commit_past_a_tag(folder):
    git(folder, "init")
    git(folder, "add", "tree" if (folder / "tree").exists() else ".")
    git(folder, "commit", "-m", "release")
    git(folder, "tag", "v2.0.0")
    git(folder, "commit", "--allow-empty", "-m", "fix")


def test_an_edited_tree_ships_its_edits_and_not_its_deleted_files(build, tree):
    write_project(tree, "sdk", "1.0", {"sdk.py": "1", "old.py": "", "build/script.sh": ""})
    assert modules(build()[0]) == {"sdk.py": "1", "old.py": ""}
    (tree / "old.py").unlink()
    (tree / "sdk.py").write_text("2")
    assert modules(build()[0]) == {"sdk.py": "2"}
    assert (tree / "build/script.sh").exists()


def test_a_linked_build_folder_is_not_followed(build, tree, home):
    (home / "lib").mkdir()
    (home / "lib/precious.py").touch()
    (write_project(tree, "sdk", "1.0", {}) / "build").symlink_to(home)
    assert modules(build()[0]) == {}
    assert (home / "lib/precious.py").exists()


def test_a_version_from_tags(build, tree):
    commit_past_a_tag(write_project(tree, "sdk", None, {}))
    assert build()[0].version == "2.0.1.dev1"


def test_a_repository_around_the_cache_lends_no_version(build, cache, tree, tmp_path):
    write_project(tree, "sdk", None, {})
    commit_past_a_tag(tmp_path)
    with pytest.raises(MeasureError, match=r"(?s)Cannot build sdk.*not a git repo.*whole log"):
        build(root=tree.rename(cache.folder("trees") / "copy"))


def test_workspace_siblings_come_from_the_same_tree(build, pypi, registry, tree, tmp_path):
    registry.publish("types", "1.0", {"deep.py": "print('published')"})
    members = {
        "sdk": ("1.0", {"sdk.py": "import deep"}, ["core[typed]==1.0", "nt; os_name == 'nt'"]),
        "core": ("1.0", {}, ["types; extra == 'typed'", "unrelated; extra == 'no'", "sdk"]),
        "types": ("1.0", {"deep.py": "print('fixed')"}, []),
        "nt": ("1.0", {}, []),
        "unrelated": ("1.0", {}, []),
    }
    package, *siblings = build(root=write_workspace(tree, members))
    assert names(siblings) == ["core", "types"]
    folder = install(pypi, Recipe(pypi.interpreter({}), package, tuple(siblings)), tmp_path)
    assert output_of(folder, "import sdk") == "fixed"


def test_siblings_of_extras_are_built_where_they_can_be(build, tree, said):
    members = {
        "sdk": ("1.0", {}, ["good; extra == 'a'", "bad; extra == 'b'"]),
        "good": ("1.0", {}, []),
        "bad": ("1.0", {"_backend.py": "1 / 0"}, []),
    }
    assert names(build(root=write_workspace(tree, members))) == ["sdk", "good"]
    assert said == ["Cannot build bad. Its published copy stands in for sdk[b]."]
    write_project(tree / "packages/sdk", "sdk", "1.0", {}, dependencies=["bad"])
    with pytest.raises(MeasureError, match="Cannot build bad"):
        build()


def test_path_sources(build, tree, said):
    write_project(tree / "core", "core", "1.0", {})
    write_project(tree / "fixture", "fixture", "1.0", {})
    wheel = pack(tree / "vendor", "vendored", "1.0", {})
    needs = ["core", "vendored", "outside", "fixture"]
    append(
        write_project(tree / "sdk", "sdk", "1.0", {}, dependencies=needs),
        '[tool.uv.sources]\ncore = { path = "../core", editable = true }\n'
        f'vendored = {{ path = "../vendor/{wheel.name}" }}\noutside = {{ path = "../../home" }}',
    )
    assert names(build()) == ["sdk", "core", "vendored"]
    assert said == ["outside is not in this source tree, so its published copy is used."]


def test_build_tools_come_from_the_users_index_at_the_repositorys_pins(
    build, registry, other, tree
):
    for version in ("1.0", "2.0"):
        registry.publish("tool", version, {"tool.py": f"open('sdk.py', 'w').write('{version}')"})
    write_project(tree, "sdk", "1.0", {})
    backend, manifest = tree / "_backend.py", tree / "pyproject.toml"
    backend.write_text(backend.read_text() + "import tool\n")
    manifest.write_text(manifest.read_text().replace("requires = []", 'requires = ["tool"]'))
    append(
        tree, '[tool.uv]\nbuild-constraint-dependencies = ["tool<2"]\nrequired-version = "<0.1"\n'
    )
    append(tree, f'[[tool.uv.index]]\nurl = "{other.url}"\n')
    assert modules(build()[0]) == {"sdk.py": "1.0"}
    assert other.requests == []


def test_a_tree_that_builds_another_package(pypi, tree, tmp_path):
    write_project(tree, "other", "1.0", {})
    with pytest.raises(MeasureError, match="builds other, not sdk"):
        pypi.build_project(Project(tree, tree, "sdk"), pypi.interpreter({}), None, tmp_path / "out")


@pytest.mark.parametrize("target", ['"$DIFFCUT_OUT"', "packages/sdk/dist"])
def test_a_commands_wheels_are_taken_and_missing_siblings_built(build, tree, target):
    write_workspace(tree, {"sdk": ("1.0", {}, []), "core": ("1.0", {}, [])})
    pack(tree / "packages/sdk/dist", "sdk", "0.9", {})
    made = pack(tree, "sdk", "1.0", {"made.py": ""}, dependencies=["core"])
    package, sibling = build(f"cp {made.name} {target}")
    assert (modules(package), sibling.name) == ({"made.py": ""}, "core")


def test_a_command_that_leaves_no_wheel_is_followed_by_the_build(build, tree, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    pack(write_project(tree, "sdk", "1.0", {}) / "dist", "sdk", "1.0", {"stale.py": ""})
    assert modules(build('echo "x$GITHUB_TOKEN" > generated.py')[0]) == {"generated.py": "x\n"}


def test_a_command_can_call_uv(build, tree, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    write_project(tree, "sdk", "1.0", {"sdk.py": ""})
    assert modules(build("uv build --wheel && rm sdk.py")[0]) == {"sdk.py": ""}


def test_a_command_that_fails_or_leaves_two_versions(build, tree):
    write_project(tree, "sdk", "1.0", {})
    with pytest.raises(MeasureError, match=r"(?s)command failed.*no compiler"):
        build("echo no compiler; exit 1")
    for version in ("1.0", "2.0"):
        pack(tree, "sdk", version, {})
    with pytest.raises(MeasureError, match=r"left sdk 1\.0 and 2\.0"):
        build('cp *.whl "$DIFFCUT_OUT"')


@pytest.mark.real
def test_setuptools_ships_no_leftovers(build, open_pypi, tree):
    for path, text in {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools==80.9.0"]',
        "setup.py": "import setuptools\nsetuptools.setup(name='sdk', py_modules=['sdk'])",
        "sdk.py": "",
        "build/lib/deleted.py": "",
    }.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
    assert modules(build(pypi=open_pypi())[0]) == {"sdk.py": ""}
