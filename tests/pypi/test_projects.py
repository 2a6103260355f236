import pytest

from diffcut._builds.pypi import projects
from diffcut._common.errors import UsageError
from support.pypi_registry import write_project, write_workspace


@pytest.mark.parametrize(
    ("manifest", "text", "requires"),
    [
        ("pyproject.toml", '[project]\nname = "My_SDK"\nrequires-python = ">=3.9"', ">=3.9"),
        ("pyproject.toml", '[tool.poetry]\nname = "My_SDK"', None),
        ("setup.cfg", "[metadata]\nname = My_SDK\n[options]\npython_requires = >=3.9", ">=3.9"),
        ("setup.py", "N = 'My_SDK'\n1 / 0\ntools.setup(name=N, python_requires='>=3.9')", ">=3.9"),
    ],
)
def test_a_package_is_found_by_name(pypi, home, manifest, text, requires):
    write_project(
        home, "monorepo", "1.0", {f"libs/sdk/{manifest}": text, "bad/pyproject.toml": "["}
    )
    write_project(home / "node_modules/copy", "my-sdk", "1.0", {})
    project = pypi.find_project(home, "my-sdk", None)
    assert (project.folder, project.name, project.requires) == (
        home / "libs/sdk",
        "my-sdk",
        requires,
    )


def test_none(pypi, home):
    write_project(home / "a", "something-else", "1.0", {})
    with pytest.raises(UsageError, match=r"(?s)It has something-else.*#subdirectory="):
        pypi.find_project(home, "sdk", None)


def test_several(pypi, home):
    for folder in ("old", "new"):
        write_project(home / folder, "sdk", "1.0", {})
    with pytest.raises(UsageError, match=r"(?s)in new, old.*#subdirectory="):
        pypi.find_project(home, "sdk", None)
    assert pypi.find_project(home, "sdk", "old/").folder == home / "old"


def test_a_workspaces_member_outranks_a_fixture(pypi, home):
    write_workspace(home, {"sdk": ("1.0", {}, [])})
    write_project(home / "fixtures/sdk", "sdk", "1.0", {})
    assert pypi.find_project(home, "sdk", None).folder == home / "packages/sdk"


@pytest.mark.parametrize(
    ("subdirectory", "message"),
    [("gone", "no Python package"), ("../outside", "no Python package"), ("a", "is a, not sdk")],
)
def test_a_wrong_subdirectory(pypi, home, subdirectory, message):
    write_project(home / "a", "a", "1.0", {})
    write_project(home.parent / "outside", "sdk", "1.0", {})
    with pytest.raises(UsageError, match=message):
        pypi.find_project(home, "sdk", subdirectory)


def test_a_computed_name_is_left_for_the_build_to_check(pypi, home):
    (home / "setup.py").write_text("setup(name=about['title'])")
    assert pypi.find_project(home, "sdk", None).folder == home


NAMED = '[project]\nname = "my-sdk"\n'
IN_MODULE = {"src/my_sdk/__init__.py": '__version__: str = "1.2"  # Bumped.\n'}


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"pyproject.toml": NAMED + 'version = "1.2"'}, "1.2"),
        ({"pyproject.toml": '[tool.poetry]\nname = "my-sdk"\nversion = "1.2"'}, "1.2"),
        (
            {"pyproject.toml": NAMED + '[tool.hatch.version]\npath = "src/my_sdk/__init__.py"'},
            "1.2",
        ),
        ({"pyproject.toml": NAMED + '[tool.setuptools.dynamic]\nversion.attr = "my_sdk.V"'}, "1.2"),
        ({"pyproject.toml": NAMED + '[build-system]\nbuild-backend = "flit_core.buildapi"'}, "1.2"),
        ({"setup.cfg": "[metadata]\nname = my-sdk\nversion = file: V", "V": "1.2\n"}, "1.2"),
        ({"setup.py": 'V = "1.2"\nsetup(name="my-sdk", version=V)'}, "1.2"),
        ({"pyproject.toml": NAMED + '[tool.hatch.version]\nsource = "vcs"'}, None),
    ],
)
def test_the_version_that_a_tree_states(tmp_path, files, version):
    for name, text in (IN_MODULE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert projects.stated_version(projects.find_project(tmp_path, "my-sdk", None)) == version
