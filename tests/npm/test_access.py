import base64
import ssl
import subprocess

import pytest

from diffcut._builds.npm.access import parse_access
from diffcut._builds.npm.npmrc import parse, read_user_settings
from diffcut._common.errors import GuardError, MeasureError, UsageError
from diffcut._sandbox.sandbox import Sandbox
from support.npm_registry import Registry, pack, write_files, write_project, write_workspace

SECRET = "s3cr3t-t0ken"


def address(registry):
    return registry.url.partition(":")[2]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_npmrc_syntax(monkeypatch):
    monkeypatch.setenv("WORD", "w")
    text = '; no\r\n# no\r\na = "x;y"\r\nb=${WORD}${UNSET?} ; why\nca[]="1\\n2"\nca[]=3\n[s]\nc=1'
    assert parse(text) == {"a": "x;y", "b": "w", "ca": "1\n2\n3"}


def test_settings_rank_as_they_do_for_npm(new_npm, home, monkeypatch):
    def registry():
        return new_npm(index_url=None).identity.split()[1]

    write_workspace(home / "work", {"app": ("1.0.0", {".npmrc": "registry=http://ignored"}, [])})
    monkeypatch.chdir(home / "work/packages/app")
    for file in ("global-npmrc", ".npmrc", "work/.npmrc"):
        (home / file).write_text(f"registry=http://127.0.0.1/{file}")
        assert registry() == f"http://127.0.0.1/{file}/"
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", "http://127.0.0.1/variable")
    assert registry() == "http://127.0.0.1/variable/"


def test_the_default_registry_is_npms_own_and_is_remembered(new_npm, monkeypatch):
    expected = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    assert new_npm(index_url=None)._registry.url("sdk") == expected
    monkeypatch.delattr("diffcut._builds.npm.registry.open_shell")
    assert new_npm(index_url=None)._registry.url("sdk") == expected


def test_a_login_goes_to_its_own_registry_alone(
    new_npm, registry, home, tmp_path, monkeypatch, recipe_of, install, cache
):
    with Registry(tmp_path / "private", token=SECRET) as private:
        private.publish("@corp/dep", "1.0.0", {})
        private.publish("@corp/sdk", "1.0.0", {}, dependencies=["@corp/dep", "open"])
        registry.publish("open", "1.0.0", {})
        (home / ".npmrc").write_text(
            f"registry={registry.url}\n@corp:registry={private.url}\n"
            f"{address(private)}:_authToken=${{TOKEN}}\n"
        )
        with pytest.raises(GuardError, match="401"):
            new_npm(index_url=None).catalog("@corp/sdk")
        monkeypatch.setenv("TOKEN", SECRET)
        npm = new_npm(index_url=None)
        recipe = recipe_of(npm, npm.download("@corp/sdk", "1.0.0", None).path)
        lock = npm.resolve(recipe, None, frozenset())
        assert len(npm.read_back(install(npm, recipe, lock))) == 3
    assert registry.requests
    assert not any("authorization" in request.headers for request in registry.requests)
    assert SECRET not in lock.text + npm.identity
    files = [path for path in cache.root.rglob("*") if path.is_file()]
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_committed_npmrc_cannot_ask_for_a_variable(
    new_npm, registry, home, monkeypatch, is_committed
):
    registry.publish("sdk", "1.0.0", {})
    monkeypatch.setenv("TOKEN", SECRET)
    login = f"{address(registry)}:_authToken=${{TOKEN}}"
    (home / "work/.npmrc").write_text(f"registry={registry.url}\n{login}\nstrict-ssl=false")
    subprocess.run(["git", "init", "-q"], check=True)
    if is_committed:
        subprocess.run(["git", "add", ".npmrc"], check=True)

    def is_sent():
        new_npm(index_url=None).catalog("sdk")
        return SECRET in registry.requests[-1].headers.get("authorization", "")

    assert is_sent() == ("strict-ssl" in read_user_settings()) == (not is_committed)
    (home / ".npmrc").write_text(login)
    assert is_sent()


@pytest.mark.parametrize("edit", ["registry=http://127.0.0.1/theirs", None])
def test_a_branch_cannot_choose_the_registry(home, edit):
    def commit():
        identity = "-c user.name=Test -c user.email=test@example.invalid"
        subprocess.run(f"git add -A && git {identity} commit -qm Edit", shell=True, check=True)

    subprocess.run(["git", "init", "-qb", "main"], check=True)
    (file := home / "work/.npmrc").write_text("registry=http://127.0.0.1/ours")
    commit()
    subprocess.run(["git", "checkout", "-qb", "change"], check=True)
    file.write_text(edit) if edit else file.unlink()
    commit()
    assert read_user_settings()["registry"] == "http://127.0.0.1/ours"
    subprocess.run(["git", "branch", "-f", "main"], check=True)
    assert read_user_settings().get("registry", "").endswith("theirs") == bool(edit)


def test_a_tarball_on_another_host_gets_no_login(new_npm, registry, tmp_path):
    registry.login = ("me", SECRET)
    registry.publish("sdk", "1.0.0", {})
    with Registry(registry.folder) as files:
        registry.releases["sdk"]["1.0.0"]["dist"]["tarball"] = f"{files.url}-/sdk-1.0.0.tgz"
        npm = new_npm(index_url=registry.url.replace("//", f"//me:{SECRET}@"))
        npm.download("sdk", "1.0.0", None)
    assert ["authorization" in request.headers for request in files.requests] == [False]


def test_a_login_covers_its_own_path_only():
    access = parse_access({"//host/a/:_authToken": "a", "//host/a/b:_authToken": "b"}, None)
    found = [
        access.login_for(f"https://{place}/x", "https://elsewhere/")
        for place in ("host:443/a", "host/a/b", "host/a/bc", "host/ab", "host.example/a")
    ]
    assert found == ["Bearer a", "Bearer b", "Bearer a", None, None]


@pytest.mark.parametrize("form", ["url", "_auth", "_password"])
def test_basic_logins(new_npm, registry, home, recipe_of, form):
    registry.login = ("me", "p@ss/word")
    registry.publish("dep", "1.0.0", {})
    sdk = registry.publish("sdk", "1.0.0", {}, dependencies=["dep"])
    at = address(registry)
    lines = {
        "url": "registry=" + registry.url.replace("//", "//me:p%40ss%2Fword@"),
        "_auth": f"{at}:_auth={encoded('me:p@ss/word')}",
        "_password": f"{at}:username=me\n{at}:_password={encoded('p@ss/word')}",
    }
    (home / ".npmrc").write_text(f"registry={registry.url}\n{lines[form]}")
    npm = new_npm(index_url=None)
    assert npm.catalog("sdk").latest.version == "1.0.0"
    assert npm.resolve(recipe_of(npm, sdk), None, frozenset()).pins == {"dep": "1.0.0"}
    assert npm.identity == f"npm {registry.url}"


@pytest.mark.slow
def test_no_script_sees_a_login(new_npm, registry, home, tmp_path, monkeypatch, recipe_of, install):
    registry.token = SECRET
    monkeypatch.setenv("NPM_TOKEN", SECRET)
    (home / ".npmrc").write_text(f"{address(registry)}:_authToken=${{NPM_TOKEN}}")
    seen = tmp_path / "seen"
    show = f"(env; cat ~/.npmrc ~/.yarnrc.yml) >> {seen}"
    registry.publish(
        "dep", "1.0.0", {}, extra={"scripts": {"postinstall": show}, "hasInstallScript": True}
    )
    source = write_project(
        tmp_path / "source",
        "sdk",
        "1.0.0",
        {"index.js": ""},
        dependencies=["dep"],
        extra={"scripts": {"build": show}},
    )
    # Unconfined, the scripts can tell what they saw. tests/sandbox has the confined case.
    npm = new_npm(install_scripts=True, sandbox=Sandbox(is_wanted=False))
    project = npm.find_project(source, "sdk", None)
    (built,) = npm.build_project(project, npm.interpreter({}), None, tmp_path / "out")
    install(npm, recipe_of(npm, built.path))
    assert seen.read_text().count("npm_lifecycle_event=") == 3
    assert SECRET not in seen.read_text()


def test_a_failed_install_shows_no_login(new_npm, registry, tmp_path, recipe_of, cache):
    registry.login = ("me", "another")
    npm = new_npm(index_url=registry.url.replace("//", f"//me:{SECRET}@"))
    recipe = recipe_of(npm, pack(tmp_path, "sdk", "1.0.0", {}, dependencies=["dep"]))
    with pytest.raises(MeasureError, match="401") as caught:
        npm.resolve(recipe, None, frozenset())
    (log,) = cache.folder("logs").iterdir()
    assert SECRET not in str(caught.value) + log.read_text()


def test_index_url_outranks_scoped_registries(npm, registry, home, tmp_path, recipe_of):
    registry.publish("@a/dep", "1.0.0", {})
    with Registry(tmp_path / "other") as other:
        (home / ".npmrc").write_text(f"registry={other.url}\n@a:registry={other.url}")
        sdk = registry.publish("@a/sdk", "1.0.0", {}, dependencies=["@a/dep"])
        npm.catalog("@a/sdk")
        assert npm.resolve(recipe_of(npm, sdk), None, frozenset()).pins == {"@a/dep": "1.0.0"}
    assert other.requests == []


def test_no_other_setting_leaks(npm, registry, home, tmp_path, monkeypatch, recipe_of, install):
    registry.publish("dep", "1.0.0", {})
    registry.publish("dep", "1.1.0", {}, published="2026-01-01")
    sdk = pack(tmp_path, "sdk", "1.0.0", {}, extra={"optionalDependencies": {"dep": "^1"}})
    settings = "min-release-age=99999\nomit=optional\nglobal=true\n"
    parent = '{"workspaces": ["**"], "overrides": {"dep": "1.0.0"}}'
    write_files(tmp_path, {"package.json": parent, ".npmrc": settings, "home/.npmrc": settings})
    monkeypatch.setenv("npm_config_before", "2021-01-01")
    found = npm.read_back(install(npm, recipe_of(npm, sdk)))
    assert {one.name: one.version for one in found} == {"dep": "1.1.0", "sdk": "1.0.0"}
    assert not (tmp_path / "node_modules").exists()


def test_a_private_certificate_authority(new_npm, home, tmp_path, recipe_of):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    argv = [*command.split(), "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure = Registry(tmp_path / "secure")
    secure.serve_tls(context)
    with secure:
        secure.publish("dep", "1.0.0", {})
        sdk = secure.publish("sdk", "1.0.0", {}, dependencies=["dep"])
        with pytest.raises(GuardError, match="certificate"):
            new_npm(index_url=secure.url).catalog("sdk")
        (home / ".npmrc").write_text(f"cafile={certificate}")
        npm = new_npm(index_url=secure.url)
        assert npm.catalog("sdk").latest.version == "1.0.0"
        assert npm.resolve(recipe_of(npm, sdk), None, frozenset()).pins == {"dep": "1.0.0"}


def test_a_proxy_and_its_exemptions(new_npm, registry, home, tmp_path):
    registry.publish("sdk", "1.0.0", {})
    with Registry(tmp_path / "proxy", failing=502) as proxy:
        (home / ".npmrc").write_text(f"proxy={proxy.url}")
        with pytest.raises(GuardError, match="502"):
            new_npm().catalog("sdk")
        (home / ".npmrc").write_text(f"proxy={proxy.url}\nnoproxy=example.test,127.0.0.1")
        assert new_npm().catalog("sdk").latest.version == "1.0.0"
    assert [request.path for request in proxy.requests] == [f"{registry.url}sdk"] * 4


@pytest.mark.parametrize("url", ["me:hunter2@host", "https://me:hunter2/x@host", "${UNSET}"])
def test_a_registry_that_is_no_address(new_npm, url):
    with pytest.raises(UsageError, match="not an HTTP address") as caught:
        new_npm(index_url=url).catalog("sdk")
    assert "hunter2" not in str(caught.value)


def test_only_npm_installs(new_npm):
    assert new_npm(installer="npm").installer == "npm"
    with pytest.raises(UsageError, match="--installer pip"):
        new_npm(installer="pip")
