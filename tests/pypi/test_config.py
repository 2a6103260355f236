import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from diffcut._builds.pypi.config import choose_indexes
from diffcut._common.errors import GuardError, MeasureError, UsageError
from support.pypi_registry import pack, pack_sdist
from support.pypi_steps import install, recipe_for, resolve, versions_in

PASSWORD = "p@ss/w0rd"


@pytest.fixture
def both(registry, other):
    """Two indexes that each have `sdk` and `dep`: `registry` at 1.0, `other` at 2.0."""
    for index, version in ((registry, "1.0"), (other, "2.0")):
        index.publish("sdk", version, {}, dependencies=["dep"])
        index.publish("dep", version, {})


@pytest.fixture
def write(home, monkeypatch):
    def write(name, text):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        if name == "pip.conf":
            monkeypatch.setenv("PIP_CONFIG_FILE", str(home / name))

    return write


def seen_by(pypi):
    """The version that the look-up and the resolver both find."""
    latest = pypi.catalog("sdk").latest.version
    assert resolve(pypi, recipe_for(pypi, "sdk", latest)).pins == {"dep": latest}
    return latest


def test_the_default_is_the_public_index():
    indexes = choose_indexes(None, "uv", print)
    assert indexes.default.url.startswith("https://")
    assert indexes.extras == ()


@pytest.mark.parametrize("name", ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"])
def test_variables(open_pypi, both, registry, monkeypatch, name):
    monkeypatch.setenv(name, registry.url)
    assert seen_by(open_pypi()) == "1.0"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".config/uv/uv.toml", '[[index]]\nurl = "{}"\ndefault = true'),
        (".config/uv/uv.toml", '[pip]\nindex-url = "{}"'),
        ("system/uv/uv.toml", 'index-url = "{}"'),
        ("pip.conf", "[global]\nindex-url = {}"),
        ("pip.conf", "[install]\nindex_url = {0}\n[global]\nindex-url = {0}wrong"),
    ],
)
def test_files(open_pypi, both, registry, write, name, text):
    write(name, text.format(registry.url))
    assert seen_by(open_pypi()) == "1.0"


def test_the_users_pip_conf_outranks_the_systems(registry, other, write, monkeypatch):
    monkeypatch.delenv("PIP_CONFIG_FILE")
    write("system/pip/pip.conf", f"[global]\nindex-url = {other.url}")
    write(".config/pip/pip.conf", f"[global]\nindex-url = {registry.url}")
    assert choose_indexes(None, "pip", print).default.url == registry.url


def test_each_installer_prefers_its_own_settings(open_pypi, both, registry, other, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", registry.url)
    monkeypatch.setenv("PIP_INDEX_URL", other.url)
    assert seen_by(open_pypi()) == "1.0"
    assert seen_by(open_pypi(installer="pip")) == "2.0"


def test_index_url_is_the_only_index(open_pypi, both, registry, other, monkeypatch, installer):
    for name in ("UV_INDEX", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.setenv(name, other.url)
    monkeypatch.setenv("PIP_FIND_LINKS", str(other.folder))
    assert seen_by(open_pypi(registry.url, installer=installer)) == "1.0"
    assert other.requests == []


def test_with_uvs_settings_the_first_index_wins(open_pypi, both, registry, other, monkeypatch):
    monkeypatch.setenv("UV_INDEX", registry.url)
    monkeypatch.setenv("UV_DEFAULT_INDEX", other.url)
    assert seen_by(open_pypi()) == "1.0"
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    assert seen_by(open_pypi()) == "2.0"


def test_with_pips_settings_the_highest_wins_and_folders_may_be_missing(
    open_pypi, both, registry, other, write, home, said, installer
):
    (home / "empty").mkdir()
    extras = f"{home.as_uri()}/gone {home.as_uri()}/empty\n  {registry.url}"
    write(
        "pip.conf",
        f"[global]\nindex-url = {other.url}\nextra-index-url = {extras}\nfind-links = lost wheels",
    )
    pack(home / "wheels", "unrelated", "9.0", {})
    assert seen_by(open_pypi(installer=installer)) == "2.0"
    assert len([line for line in said if "missing" in line]) == 2
    pack(home / "wheels", "sdk", "3.0", {}, dependencies=["dep"])
    pack(home / "wheels", "dep", "3.0", {})
    assert seen_by(open_pypi(installer=installer)) == "3.0"


def test_no_index(open_pypi, both, registry, other, monkeypatch, installer):
    monkeypatch.setenv("PIP_INDEX_URL", other.url)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(registry.folder))
    assert seen_by(open_pypi(installer=installer)) == "1.0"


def test_projects_cooldowns_and_redirections_do_not_leak(
    open_pypi, registry, other, write, home, monkeypatch, tmp_path, installer
):
    for version, date in (("1.0", "2020-01-01"), ("2.0", "2024-01-01")):
        registry.publish("sdk", version, {}, dependencies=["dep"], published=date)
        registry.publish("dep", version, {}, published=date)
    # This folder is above both the working folder and the cache.
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\n[tool.uv]\n'
        f'override-dependencies = ["sdk==1.0", "dep==1.0"]\nindex-url = "{other.url}"'
    )
    write("old.txt", "dep==1.0")
    write(".config/uv/uv.toml", 'exclude-newer = "2021-01-01"\nresolution = "lowest"')
    write(
        "pip.conf",
        f"[global]\nindex-url = {registry.url}\ntarget = {home}/elsewhere\nno-deps = true\n"
        f"user = true\nconstraint = {home}/old.txt\nuploaded-prior-to = 2021-01-01",
    )
    monkeypatch.setenv("UV_EXCLUDE_NEWER", "2021-01-01")
    monkeypatch.setenv("UV_OVERRIDE", f"{home}/old.txt")
    monkeypatch.setenv("PIP_PREFIX", f"{home}/elsewhere")
    pypi = open_pypi(installer=installer)
    folder = install(pypi, recipe_for(pypi, "sdk", pypi.catalog("sdk").latest.version), tmp_path)
    assert versions_in(pypi, folder) == {"sdk": "2.0", "dep": "2.0"}
    assert other.requests == []
    assert not (home / "elsewhere").exists()
    assert not (home / ".cache").exists()


@pytest.mark.parametrize("way", ["url", "netrc", "variables", "same address"])
def test_logins(open_pypi, both, registry, write, monkeypatch, way):
    registry.login = ("me", PASSWORD)
    with pytest.raises(GuardError, match="Check the login"):
        open_pypi(registry.url).catalog("sdk")
    url = {"url": registry.url_with_login, "variables": None}.get(way, registry.url)
    if way == "netrc":
        write(".netrc", f"machine 127.0.0.1 login me password {PASSWORD}")
    if way == "variables":
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"my-corp={registry.url}")
        monkeypatch.setenv("UV_INDEX_MY_CORP_USERNAME", "me")
        monkeypatch.setenv("UV_INDEX_MY_CORP_PASSWORD", PASSWORD)
    if way == "same address":
        monkeypatch.setenv("PIP_INDEX_URL", registry.url_with_login)
    assert seen_by(open_pypi(url)) == "1.0"


def test_netrcs_default_login_goes_to_no_server(open_pypi, both, registry, write):
    write(".netrc", f"default login me password {PASSWORD}")
    assert seen_by(open_pypi(registry.url)) == "1.0"
    assert {headers["Authorization"] for headers in registry.headers} == {None}


def test_a_login_goes_to_its_own_index_alone(open_pypi, both, registry, other, monkeypatch):
    registry.login = ("me", PASSWORD)
    monkeypatch.setenv("PIP_INDEX_URL", other.url)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", registry.url_with_login)
    assert seen_by(open_pypi()) == "2.0"
    assert {headers["Authorization"] for headers in other.headers} == {None}


def test_logins_reach_no_lock_error_log_or_build(
    open_pypi, both, registry, monkeypatch, tmp_path, installer
):
    registry.login = ("me", PASSWORD)
    monkeypatch.setenv("PIP_INDEX_URL", registry.url_with_login)
    monkeypatch.setenv("GITHUB_TOKEN", "w0rd-of-honour")
    backend = "import os\nprint(str(os.environ)[::-1])\nraise SystemExit(1)"
    registry.upload("nosy", pack_sdist(tmp_path, "nosy", "1.0", {"_backend.py": backend}))
    pypi = open_pypi(installer=installer)
    by_url = registry.url_with_login.replace("simple/", "files/dep-1.0-py3-none-any.whl")
    recipe = recipe_for(pypi, "sdk", "1.0", f"dep @ {by_url}")
    lock = resolve(pypi, recipe)
    assert lock.pins == {"dep": "1.0"}
    assert versions_in(pypi, install(pypi, recipe, tmp_path, lock))["dep"] == "1.0"
    with pytest.raises(MeasureError) as error:
        install(pypi, recipe_for(pypi, "sdk", "1.0", "nosy"), tmp_path)
    log = Path(error.value.hint.splitlines()[0].rpartition(" is in ")[2])
    texts = [repr(lock), pypi.identity, str(error.value), log.read_text(), log.read_text()[::-1]]
    assert "'HOME': " in texts[-1]
    assert [text for text in texts if "w0rd" in text] == []


def test_a_login_that_expires_is_named_as_the_cause(open_pypi, both, registry):
    pypi = open_pypi(registry.url)
    recipe = recipe_for(pypi, "sdk", "1.0")
    registry.login = ("me", PASSWORD)
    with pytest.raises(MeasureError, match="Check the login"):
        resolve(pypi, recipe)


def test_identity_follows_index_and_installer_but_not_the_login(open_pypi, registry, other):
    registry.login = ("me", PASSWORD)
    same = {open_pypi(url).identity for url in (registry.url, registry.url_with_login)}
    others = {open_pypi(other.url).identity, open_pypi(registry.url, installer="pip").identity}
    assert (len(same), len(same | others)) == (1, 3)


@pytest.mark.parametrize(
    ("name", "text"),
    [("pip.conf", "index-url = http://me:w0rd@localhost"), (".config/uv/uv.toml", "index = w0rd")],
)
def test_a_malformed_file_is_named_but_not_quoted(open_pypi, registry, write, name, text):
    write(name, text)
    with pytest.raises(UsageError, match=name) as error:
        open_pypi(registry.url).catalog("sdk")
    assert "w0rd" not in str(error.value)


@pytest.mark.parametrize(
    "url", ["http://me:w0rd/x@localhost/", "ftp://me:w0rd@localhost", "http://"]
)
def test_a_malformed_address_is_not_quoted(open_pypi, url):
    with pytest.raises(UsageError, match="not a valid") as error:
        open_pypi(url).catalog("sdk")
    assert "w0rd" not in str(error.value)


def test_an_unknown_installer(open_pypi):
    with pytest.raises(UsageError, match="uv or pip"):
        open_pypi(installer="poetry")


@pytest.mark.parametrize(
    "settings",
    [
        '[[index]]\nurl = "A"\ndefault = true\n[pip]\nindex-url = "B"',
        'index-url = "A"\n[pip]\nindex-url = "B"',
        'index-url = "B"\n[[index]]\nurl = "A"\ndefault = true',
        '[[index]]\nurl = "A"\n[pip]\nextra-index-url = ["B"]\nindex-url = "C"',
        'extra-index-url = ["C"]\nindex-url = "A"\n[pip]\nextra-index-url = ["B"]',
        'index-url = "A"\n[[pip.index]]\nurl = "B"\ndefault = true',
    ],
)
def test_the_indexes_are_ranked_as_uv_itself_ranks_them(home, monkeypatch, settings):
    (file := home / "uv.toml").write_text(re.sub('"([ABC])"', r'"http://127.0.0.1:9/\1"', settings))
    monkeypatch.setenv("UV_CONFIG_FILE", str(file))
    argv = [find_uv_bin(), "pip", "compile", os.devnull, "--python", sys.executable, "--offline"]
    said = subprocess.check_output(
        [*argv, "--emit-index-url", "--no-header", "--no-cache"], text=True
    )
    default, *extras = said.split()[1::2]
    assert [index.url for index in choose_indexes(None, "uv", print).ordered] == [*extras, default]
