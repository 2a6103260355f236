"""The promises that the layout makes."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import get_args

import pytest
from uv import find_uv_bin

import diffcut
from diffcut._model.endings import ENDINGS
from diffcut._model.place import PARTS, Part
from diffcut._model.verdicts import CHANGES, VERDICTS, Change, Verdict

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "diffcut"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "."


def test_each_folder_imports_only_those_above_it_in_the_docs():
    page = (ROOT / "docs" / "developing.md").read_text(encoding="utf-8")
    layers = re.findall(r"^\| `(_\w+)/` \|", page, re.MULTILINE)
    assert sorted(layers) == sorted(path.parent.name for path in SOURCE.glob("*/__init__.py"))
    for at, layer in enumerate(layers):
        for path in (SOURCE / layer).rglob("*.py"):
            used = {name.split(".")[1] for name in imports(path) if name.startswith("diffcut.")}
            assert not used & {*layers[at + 1 :]}, path


def test_wire_transforms_are_named_only_in_their_table():
    name = re.compile(r"""["'](sized|large)["']""")
    found = {path.name for path in SOURCE.rglob("*.py") if name.search(path.read_text("utf-8"))}
    assert found == {"transforms.py"}


def test_the_tables_have_a_row_for_every_name():
    for table, names in ((VERDICTS, Verdict), (CHANGES, Change), (PARTS, Part)):
        assert table.keys() == {*get_args(names)}


@pytest.mark.parametrize("folder", ["_cases", "_judge", "_guard"])
def test_the_rules_reach_neither_the_shell_nor_the_system(folder):
    io = {"asyncio", "os", "shutil", "socket", "subprocess", "tempfile", "time", "httpx2"}
    acting = r"diffcut\._(system|builds|runner|transports|commands|report)|.*\.(loading|saved)"
    for path in (SOURCE / folder).glob("*.py"):
        for name in imports(path):
            assert name not in io, path
            assert not re.match(acting, name), path


def test_nothing_outside_the_ecosystems_asks_which_one_it_is_in():
    for path in SOURCE.rglob("*.py"):
        if not {"pypi", "npm", "ecosystems.py", "header.py"} & set(path.relative_to(SOURCE).parts):
            text = path.read_text(encoding="utf-8")
            assert not re.search(r"""["'](pypi|npm)["']|_builds\.(pypi|npm)""", text), path


def test_endings_are_named_only_in_their_tables():
    # The worker has a mark called "abort", and "error" is also a field's name.
    names = "|".join(ENDINGS.keys() - {"error"})
    name = re.compile(rf"""["']({names})["'](?! not in journal)|\.ending ?(==|!=|in) ?\(?["']""")
    files = [path for pattern in ("*.py", "*.js") for path in SOURCE.rglob(pattern)]
    found = {path.name for path in files if name.search(path.read_text("utf-8"))}
    assert found == {"endings.py", "transport_traits.py"}


def test_a_format_only_lays_out_what_the_report_says():
    deciding = r"diffcut\._judge(?!\.results)"
    for path in (SOURCE / "_report" / "formats").glob("*.py"):
        assert not [name for name in imports(path) if re.match(deciding, name)], path


def test_every_stage_says_how_it_works():
    for path in SOURCE.glob("_*/__init__.py"):
        assert len(ast.get_docstring(ast.parse(path.read_text("utf-8"))).split()) > 20, path


def test_the_workers_use_the_standard_library_alone():
    envs = ROOT / "envs"
    names = {name.partition(".")[0] for path in envs.glob("*.py") for name in imports(path)}
    assert names <= sys.stdlib_module_names
    scripts = "".join(path.read_text("utf-8") for path in envs.glob("*.mjs"))
    node = re.findall(r'(?:from |import\()"(.+?)"', scripts)
    assert {name.partition(":")[0] for name in node} == {"node"}


def test_the_public_names_are_the_documented_ones():
    assert {name for name in dir(diffcut) if not name.startswith("_")} == set(diffcut.__all__)
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in diffcut.__all__ if f"`{name}" not in page] == []


@pytest.mark.real
def test_the_wheel_holds_one_package_and_runs_the_main_job_elsewhere(tmp_path):
    def uv(*words):
        subprocess.run([find_uv_bin(), "-q", *words], check=True, cwd=tmp_path)

    leftovers = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    uv("build", "--out-dir", "dist", shutil.copytree(ROOT, tmp_path / "source", ignore=leftovers))
    [wheel] = (tmp_path / "dist").glob("*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    places = {"diffcut": "diffcut", "envs": "diffcut/_envs", "probes": "diffcut/_probes"}
    expected = {
        f"{place}/{path.relative_to(tmp_path / 'source' / folder)}"
        for folder, place in places.items()
        for path in (tmp_path / "source" / folder).rglob("*")
        if path.is_file() and path.name != "README.md"
    }
    assert {name for name in packed if ".dist-info/" not in name} == expected

    shutil.rmtree(tmp_path / "source")
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", wheel)
    sides = [
        "--baseline",
        "1.30.0",
        "--candidate",
        "2.4.1",
        "--allow-stale",
        "--as-of",
        "2026-12-24",
    ]
    argv = [tmp_path / "venv/bin/diffcut", "compare", "mcp", *sides, "--format", "markdown"]
    report = subprocess.check_output(argv, cwd=tmp_path, text=True)
    assert report.startswith("**Fixes 1 problem. It also changes behaviour")
    assert re.search(r"\| after 0–3 of 4 events.*\(closed or dropped\) \| hangs.*\| raises", report)
    assert "| after all 4 events (closed or dropped) | completes | completes" in report


def test_every_folder_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = (path.parent.relative_to(ROOT) for path in SOURCE.rglob("__init__.py"))
    names = {".".join(folder.parts) for folder in folders}
    assert names <= {*settings["tool"]["setuptools"]["packages"]}
