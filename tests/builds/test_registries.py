"""Registries as they behave, in both ecosystems: passing faults, proxies and odd release lists."""

import pytest

import diffcut
from diffcut._system import http_client
from support.kit import changes, only
from support.proxies import Relay


@pytest.fixture(autouse=True)
def _no_proxies(monkeypatch, tmp_path):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def check(kit, url, version="2.0.0", **options):
    return diffcut.check(f"{kit.ecosystem}:toy", version, index_url=url, **options)


def test_a_passing_fault_is_tried_again_and_a_lasting_one_is_a_refusal(kit):
    with Relay(kit.registry.url, faults=["503", "close", "half"]) as relay:
        check(kit, relay.url)
        assert relay.connections == 4
        relay.faults, relay.connections = ["503"] * 9, 0
        with pytest.raises(diffcut.GuardError, match="503"):
            check(kit, relay.url)
        assert relay.connections == 4


def test_the_installers_own_number_of_retries_applies(kit, monkeypatch):
    monkeypatch.setenv(kit.either("UV_HTTP_RETRIES", "npm_config_fetch_retries"), "5")
    with Relay(kit.registry.url, faults=["503"] * 5) as relay:
        check(kit, relay.url)
        assert relay.connections == 6


def test_a_refusal_that_will_not_pass_is_not_tried_again(own_kit):
    own_kit.registry.failing = 403
    with pytest.raises(diffcut.GuardError, match="403"):
        check(own_kit, own_kit.registry.url)
    assert len(own_kit.registry.requests) == 1


@only("pypi")
def test_a_download_that_breaks_off_starts_over(kit):
    with Relay(kit.registry.url, faults=[None, "half", "503"]) as relay:
        result = diffcut.sweep(kit.probe(), index_url=relay.url, only="clean/4")
    assert (result.exit_code, relay.faults) == (0, [])


@only("pypi")
@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used(kit, monkeypatch, scheme):
    with Relay(kit.registry.url, socks=True) as proxy:
        monkeypatch.setenv("all_proxy", f"{scheme}://{proxy.address}")
        # The name leads nowhere. Only the proxy is asked for it.
        check(kit, "http://index.invalid/simple/")
        assert proxy.connections == 1


def test_a_proxy_that_is_not_needed_is_not_in_the_way(kit, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://127.0.0.1:9")
    assert kit.sweep(only="clean/4").exit_code == 0


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_exempt"),
    [
        ("corp.test", "https://pkg.corp.test/a", True),
        (".corp.test, other", "https://corp.test", True),
        ("*.corp.test", "https://pkg.corp.test", True),
        ("corp.test", "https://notcorp.test", False),
        ("corp.test:8080", "https://corp.test:8080", True),
        ("corp.test:8080", "https://corp.test:8443", False),
        ("10.0.0.0/8", "https://10.1.2.3", True),
        ("10.0.0.0/8", "https://11.1.2.3", False),
        ("*", "https://any.test", True),
    ],
)
def test_no_proxy(no_proxy, url, is_exempt):
    assert http_client.is_exempt(url, no_proxy) == is_exempt


def test_a_package_with_only_pre_releases_has_a_latest(own_kit):
    first, second = own_kit.either(("1.0.0b1", "1.0.0b2"), ("1.0.0-beta.1", "1.0.0-beta.2"))
    own_kit.publish(first, "silent")
    own_kit.publish(second)
    result = own_kit.compare(baseline="previous", only="clean/1")
    assert (result.baseline.version, result.package.latest) == (first, second)
    assert (changes(result), result.guard.waivers) == (["fixed"], ())
    own_kit.publish("0.9.0")
    assert own_kit.sweep(only="clean/4").build.version == "0.9.0"
