import socket

import pytest

from diffcut._common.errors import GuardError, UsageError
from support.pypi_registry import pack
from support.pypi_steps import install, recipe_for, versions_in


@pytest.mark.parametrize("html_only", [False, True])
def test_latest_is_not_the_last_uploaded_nor_what_this_python_can_run(pypi, registry, html_only):
    registry.html_only = html_only
    registry.publish("My_SDK", "2.0.0", {}, requires=">=3.99", published="2026-01-01")
    registry.publish("My_SDK", "2.1.0", {}, yanked=True)
    registry.publish("My_SDK", "3.0.0rc1", {})
    registry.publish("My_SDK", "1.30.0", {}, published="2026-02-01")
    latest = pypi.catalog("my.sdk").latest
    assert (latest.version, latest.requires) == ("2.0.0", ">=3.99")
    assert str(latest.published) == ("None" if html_only else "2026-01-01 00:00:00+00:00")


def test_it_asks_every_time_and_past_any_cache(pypi, registry):
    registry.publish("sdk", "1.0", {})
    assert pypi.catalog("sdk").latest.version == "1.0"
    registry.publish("sdk", "2.0", {})
    assert pypi.catalog("sdk").latest.version == "2.0"
    assert {headers["Cache-Control"] for headers in registry.headers} == {"no-cache"}


def test_an_unknown_package(pypi):
    with pytest.raises(UsageError, match="no package named nothing"):
        pypi.catalog("nothing")


@pytest.mark.parametrize("status", [401, 403, 429, 500, 503])
def test_a_failing_index_is_not_an_empty_one(pypi, registry, status):
    registry.failing = status
    with pytest.raises(GuardError, match=f"status {status}") as error:
        pypi.catalog("sdk")
    assert ("login" in error.value.hint) == (status in (401, 403))


def test_a_failing_extra_index_does_not_lower_latest(open_pypi, registry, other, monkeypatch):
    registry.publish("sdk", "1.0", {})
    other.publish("sdk", "2.0", {})
    monkeypatch.setenv("PIP_INDEX_URL", registry.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
    assert open_pypi().catalog("sdk").latest.version == "2.0"
    other.failing = 503
    with pytest.raises(GuardError, match="503"):
        open_pypi().catalog("sdk")


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/html", b"<form action='/login?next=sdk'></form>"),
        ("text/html", b"<h1>Down for maintenance</h1>"),
        ("application/json", b'{"message": "slow down"}'),
        ("application/vnd.pypi.simple.v1+json", b'{"files": [{"filena'),
    ],
)
def test_a_page_that_is_no_list_of_files(pypi, registry, content_type, body):
    registry.answer = lambda *_: (200, content_type, body)
    with pytest.raises(GuardError, match="something other than"):
        pypi.catalog("sdk")


def test_an_unreachable_index(open_pypi):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://me:hunter22@127.0.0.1:{unanswered.getsockname()[1]}/simple"
        with pytest.raises(GuardError, match="Cannot reach") as error:
            open_pypi(url).catalog("sdk")
    assert "hunter22" not in str(error.value)


def test_an_index_in_a_folder(open_pypi, installer, tmp_path):
    index = tmp_path / "an index"
    with pytest.raises(GuardError, match="Cannot read the index"):
        open_pypi(index.as_uri()).catalog("sdk")
    for name, dependencies in (("sdk", ["dep"]), ("dep", [])):
        wheel = pack(index / name, name, "1.0", {}, dependencies=dependencies)
        (index / name / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    pypi = open_pypi(index.as_uri(), installer=installer)
    assert pypi.catalog("sdk").latest.version == "1.0"
    folder = install(pypi, recipe_for(pypi, "sdk", "1.0"), tmp_path)
    assert versions_in(pypi, folder) == {"sdk": "1.0", "dep": "1.0"}


def test_a_proxy_does_not_capture_an_index_on_loopback(
    pypi, registry, other, monkeypatch, tmp_path
):
    registry.publish("sdk", "1.0", {}, dependencies=["dep"])
    registry.publish("dep", "1.0", {})
    monkeypatch.setenv("HTTP_PROXY", other.url.removesuffix("simple/"))
    assert "dep" in versions_in(pypi, install(pypi, recipe_for(pypi, "sdk", "1.0"), tmp_path))
    assert other.requests == []
