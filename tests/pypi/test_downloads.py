import pytest
from packaging.tags import sys_tags

from diffcut._common.errors import MeasureError, UsageError
from support.pypi_registry import pack, pack_sdist


def download(pypi, version="1.0"):
    return pypi.download("sdk", version, pypi.interpreter({}))


def test_the_best_wheel_is_taken(pypi, registry, tmp_path):
    best = str(next(iter(sys_tags())))
    registry.upload("sdk", pack_sdist(tmp_path, "sdk", "1.0", {}))
    for tag in ("cp27-cp27m-win32", "py3-none-any", best):
        registry.upload("sdk", pack(tmp_path, "sdk", "1.0", {}, tag=tag))
    assert download(pypi, "1.0.0").path.name == f"sdk-1.0-{best}.whl"


def test_a_release_with_no_file_for_this_platform(pypi, registry, tmp_path):
    registry.upload("sdk", pack(tmp_path, "sdk", "1.0", {}, tag="cp27-cp27m-win32"))
    with pytest.raises(MeasureError, match=r"no wheel for Python.*win32"):
        download(pypi)
    registry.upload("sdk", pack_sdist(tmp_path, "sdk", "1.0", {}))
    assert download(pypi).path.name == "sdk-1.0-py3-none-any.whl"


@pytest.mark.parametrize("make", [pack, pack_sdist])
def test_a_second_run_asks_only_for_the_catalog(open_pypi, registry, tmp_path, said, make):
    registry.upload("sdk", make(tmp_path, "sdk", "1.0", {"sdk.py": ""}))
    first = download(open_pypi(registry.url))
    registry.requests.clear()
    said.clear()
    pypi = open_pypi(registry.url)
    pypi.catalog("sdk")
    assert download(pypi) == first
    assert (registry.requests, said) == (["/simple/sdk/"], [])


def test_a_damaged_copy_in_the_cache_is_fetched_again(pypi, registry):
    registry.publish("sdk", "1.0", {})
    first = download(pypi)
    first.path.write_bytes(b"damaged")
    assert download(pypi) == first


@pytest.mark.parametrize("html_only", [False, True])
def test_a_wrong_hash(pypi, registry, html_only):
    registry.html_only = html_only
    registry.publish("sdk", "1.0", {})
    pack(registry.folder, "sdk", "1.0", {"swapped.py": ""})
    with pytest.raises(MeasureError, match="does not have the sha256 hash"):
        download(pypi)


def test_a_file_that_is_not_what_its_name_says(pypi, registry, tmp_path):
    wheel = pack(tmp_path, "sdk", "0.9", {}).rename(tmp_path / "sdk-1.0-py3-none-any.whl")
    registry.upload("sdk", wheel)
    with pytest.raises(MeasureError, match=r"really holds sdk 0\.9"):
        download(pypi)


def test_an_unknown_version_and_one_for_another_python(pypi, registry):
    registry.publish("sdk", "1.0", {}, requires=">=3.99")
    with pytest.raises(UsageError, match=r"no release 7\.0"):
        download(pypi, "7.0")
    with pytest.raises(MeasureError, match=r"needs Python >=3\.99"):
        download(pypi)


def test_a_yanked_release_can_be_asked_for(pypi, registry):
    registry.publish("sdk", "1.0", {}, yanked=True)
    assert download(pypi).version == "1.0"
