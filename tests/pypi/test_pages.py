import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from diffcut._builds.pypi.pages import Link, catalog_of, files_of, parse_html, version_in
from diffcut._common.errors import GuardError


def catalog(links):
    return catalog_of("sdk", files_of("sdk", links, "http://localhost/simple/sdk/"))


def sdist(version, **fields):
    return Link(f"sdk-{version}.tar.gz", "file", **fields)


@given(st.permutations(["1.9.0", "1.30.0", "2.0.0", "2.0.0+corp", "2.1.0rc1", "3.0.dev1"]))
def test_latest_is_the_highest_final_release_in_any_order(versions):
    result = catalog(map(sdist, versions))
    assert result.latest.version == "2.0.0"
    assert [it.version for it in result.releases] == sorted(versions, key=Version)


@pytest.mark.parametrize("mark", ['data-yanked=""', "data-yanked", 'data-yanked="broken"'])
def test_every_spelling_of_a_yank(mark):
    page = f'<a href="sdk-1.0.tar.gz">a</a><a href="sdk-2.0.tar.gz" {mark}>b</a>'
    result = catalog(parse_html(page))
    assert result.latest.version == "1.0"
    assert result.releases[-1].yanked


def test_one_file_that_is_not_yanked_keeps_a_release():
    wheel = Link("sdk-2.0-py3-none-any.whl", "file", yanked=True)
    assert catalog([sdist("1.0"), wheel, sdist("2.0")]).latest.version == "2.0"


def test_with_no_final_release_a_pre_release_is_the_latest_unless_it_is_yanked():
    assert catalog([sdist("1.0", yanked=True), sdist("2.0rc1")]).latest.version == "2.0rc1"
    with pytest.raises(GuardError, match="no latest"):
        catalog([sdist("1.0", yanked=True), sdist("2.0rc1", yanked=True)])


def test_html_gives_base_hash_date_and_python():
    page = (
        '<base href="http://localhost/files/"><a href="sdk-1.0%2Bx.zip#sha256=ab" '
        'data-upload-time="2024-05-06T07:08:09" data-requires-python="&gt;=3.9">x</a>'
    )
    (file,) = files_of("sdk", parse_html(page), "http://localhost/simple/sdk/")
    assert (file.url, file.link.hashes) == (
        "http://localhost/files/sdk-1.0%2Bx.zip",
        {"sha256": "ab"},
    )
    latest = catalog([file.link]).latest
    assert (str(latest.published), latest.requires) == ("2024-05-06 07:08:09+00:00", ">=3.9")


@pytest.mark.parametrize(
    ("filename", "version"),
    [
        ("My_SDK-1.0-1-py3-none-any.whl", "1.0"),
        ("my.sdk-1.0-rc1.tar.gz", "1.0rc1"),
        ("my-sdk-types-9.0.tar.gz", "None"),
        ("my_sdk-1.0-py2.7.egg", "None"),
        ("my_sdk-1.0-py3-none-any.whl.metadata", "None"),
    ],
)
def test_file_names(filename, version):
    assert str(version_in(filename, "my-sdk")) == version
