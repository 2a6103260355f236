"""A private registry works, and the code that is built from it never sees the login."""

import base64
import ssl

import pytest
import trustme

from support import npm_registry, pypi_registry
from support.kit import Kit, changes

PASSWORD = "dummy-pass-w0rd-1234"
# All that a build can find: its variables, every file near it, and other processes' arguments.
_LOOK_AROUND = (
    'env; cat /proc/$PPID/cmdline /proc/$PPID/environ; find "$HOME/.." . -type f -size -99k '
    "! -name seen.txt -exec cat {} +"
)


@pytest.fixture(params=["http", "https"])
def kit(request, ecosystem, tmp_path, monkeypatch):
    """On a registry that wants a login, and over HTTPS has a certificate of its company's."""
    context, login = None, ("me", PASSWORD)
    if request.param == "https":
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(tmp_path / "company.pem")
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            monkeypatch.setenv(name, str(tmp_path / "company.pem"))
        monkeypatch.setenv("npm_config_cafile", "null")  # The machine's own would replace them.
    if ecosystem == "pypi":
        registry = pypi_registry.Registry(tmp_path / "registry", login=login, tls=context)
    else:
        registry = npm_registry.Registry(tmp_path / "registry", login=login)
        if context:
            registry.serve_tls(context)
    with registry:
        registry.url = registry.url.replace("//", f"//me:{PASSWORD}@")
        yield Kit(ecosystem, registry, tmp_path)


def test_a_build_gets_its_tools_from_it_and_finds_no_login(kit, source, cache, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(cache.root))
    kit.publish("2.0.0")  # An npm page now repeats the login, in the addresses of the files.
    kit.registry.publish("tool", "1.0.0", {kit.module("tool"): ""})
    script = f"({_LOOK_AROUND}) > {kit.either('toy/', '')}seen.txt; true"
    tree = source(
        f"import os, tool; os.system({script!r})",
        f'import "tool"; (await import("node:child_process")).execSync({script!r});',
        fault="silent",
    )
    manifest = tree / kit.either("pyproject.toml", "package.json")
    old, new = kit.either(
        ("requires = []", 'requires = ["tool"]'),
        ('"scripts"', '"devDependencies": {"tool": "1"}, "scripts"'),
    )
    manifest.write_text(manifest.read_text().replace(old, new))
    assert changes(kit.compare(baseline="latest", candidate=tree, only="clean/1")) == ["regressed"]
    (seen,) = cache.folder("environments").rglob("seen.txt")
    host = kit.registry.url.partition("@")[2].partition("/")[0]
    assert host.encode() in seen.read_bytes()
    forms = PASSWORD.encode(), base64.b64encode(f"me:{PASSWORD}".encode())
    files = (path for path in cache.root.rglob("*") if path.is_file())
    assert not [path for path in files if any(form in path.read_bytes() for form in forms)]
