import pytest

from diffcut._builds.ecosystem import Recipe
from diffcut._common.errors import MeasureError, UsageError
from support.pypi_registry import pack, pack_sdist
from support.pypi_steps import install, output_of


def prepare(pypi, path):
    return pypi.prepare(pypi.read_archive(path), pypi.interpreter({}))


@pytest.mark.parametrize("make", [pack, pack_sdist])
def test_metadata_is_read_without_running_code(pypi, tmp_path, make):
    files = {"_backend.py": "raise SystemExit(1)"}
    archive = pypi.read_archive(make(tmp_path, "My_SDK", "1.0", files, requires=">=3.9"))
    assert (archive.name, archive.version, archive.requires) == ("my-sdk", "1.0", ">=3.9")


@pytest.mark.parametrize("make", [pack, pack_sdist])
@pytest.mark.parametrize("length", [0, 60])
def test_what_is_no_archive(pypi, tmp_path, make, length):
    path = make(tmp_path, "sdk", "1.0", {})
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UsageError, match="not a wheel or an sdist"):
        pypi.read_archive(path)


def test_a_missing_file(pypi, tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        pypi.read_archive(tmp_path / "gone.whl")


@pytest.mark.parametrize("make", [pack, pack_sdist])
def test_a_rebuilt_file_of_the_same_odd_name_is_not_stale(pypi, tmp_path, make):
    for value in ("1", "2"):
        path = make(tmp_path, "sdk", "1.0", {"sdk.py": f"print({value})"})
        recipe = Recipe(pypi.interpreter({}), prepare(pypi, path.replace(tmp_path / "preview.tgz")))
        assert output_of(install(pypi, recipe, tmp_path), "import sdk") == value


def test_a_file_that_changes_after_it_was_read(pypi, tmp_path):
    archive = pypi.read_archive(pack(tmp_path, "sdk", "1.0", {}))
    pack(tmp_path, "sdk", "1.0", {"new.py": ""})
    with pytest.raises(MeasureError, match="changed during this run"):
        pypi.prepare(archive, pypi.interpreter({}))


def test_an_sdist_that_builds_as_another_version(pypi, tmp_path):
    files = {"PKG-INFO": "Name: sdk\nVersion: 2.0\n"}
    with pytest.raises(MeasureError, match=r"declares version 2\.0.*1\.0"):
        prepare(pypi, pack_sdist(tmp_path, "sdk", "1.0", files))
