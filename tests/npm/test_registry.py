import socket
from datetime import UTC, datetime

import pytest

from diffcut._common.errors import GuardError, MeasureError, UsageError
from support.npm_registry import pack


def test_latest_is_the_dist_tag_even_if_deprecated_or_not_the_highest(npm, registry):
    registry.publish("@a/sdk", "1.10.0", {}, requires=">=99", published="2026-03-01")
    registry.publish("@a/sdk", "1.2.0", {}, extra={"deprecated": "old"})
    registry.publish("@a/sdk", "1.2.0-1", {})
    registry.tags["@a/sdk"] = {"latest": "1.2.0"}
    catalog = npm.catalog("@a/sdk")
    preview, latest, highest = catalog.releases
    assert (preview.version, preview.final) == ("1.2.0-1", False)
    assert catalog.latest == latest
    assert (latest.version, latest.deprecated) == ("1.2.0", True)
    assert (highest.requires, highest.published) == (">=99", datetime(2026, 3, 1, tzinfo=UTC))


def test_the_registry_is_asked_every_time(npm, registry):
    registry.publish("sdk", "1.0.0", {})
    assert npm.catalog("sdk").latest.version == "1.0.0"
    registry.publish("sdk", "2.0.0", {}, requires=">=99")
    assert npm.catalog("sdk").latest.version == "2.0.0"
    assert [request.headers["cache-control"] for request in registry.requests] == ["no-cache"] * 2


def test_odd_fields_of_old_releases_are_tolerated(npm, registry):
    registry.publish("sdk", "0.1.0", {}, extra={"engines": ["node >=0.4"]}, published="some day")
    registry.publish("sdk", "1.0.0", {}, requires="any", extra={"deprecated": False})
    old, new = npm.catalog("sdk").releases
    assert (old.requires, old.published, new.requires, new.deprecated) == (None, None, None, False)


def test_an_unknown_package(npm):
    with pytest.raises(UsageError, match="no package named nope"):
        npm.catalog("nope")


@pytest.mark.parametrize("failing", [401, 403, 429, 500, 503, b"<html>Sign in", b"[]", b"{}", b""])
def test_a_failing_registry_is_not_a_missing_package(npm, registry, failing):
    registry.publish("sdk", "1.0.0", {})
    npm.catalog("sdk")
    registry.failing = failing
    with pytest.raises(GuardError):
        npm.catalog("sdk")


def test_an_unreachable_registry(new_npm):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        npm = new_npm(index_url=f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(GuardError, match="Cannot ask") as caught:
            npm.catalog("sdk")
    assert "hunter2" not in str(caught.value)


def test_a_latest_that_is_no_release(npm, registry):
    registry.publish("sdk", "1.0.0", {})
    registry.tags["sdk"] = {"latest": "2.0.0"}
    with pytest.raises(GuardError, match="no latest"):
        npm.catalog("sdk")


def test_a_second_run_asks_for_the_catalog_alone(new_npm, registry):
    published = registry.publish("@a/sdk", "1.0.0", {}, requires=">=20")
    for expected in (["/@a/sdk", "/-/a-sdk-1.0.0.tgz"], ["/@a/sdk"]):
        registry.requests.clear()
        npm = new_npm()
        npm.catalog("@a/sdk")
        archive = npm.download("@a/sdk", "1.0.0", None)
        assert [request.path for request in registry.requests] == expected
        assert archive.path.read_bytes() == published.read_bytes()
        assert (archive.name, archive.version, archive.requires) == ("@a/sdk", "1.0.0", ">=20")


def test_a_damaged_cached_file_is_fetched_again(npm, registry):
    registry.publish("sdk", "1.0.0", {})
    first = npm.download("sdk", "1.0.0", None)
    first.path.write_bytes(b"damaged")
    assert npm.download("sdk", "1.0.0", None) == first


def test_a_file_with_another_hash_is_refused(npm, registry):
    registry.publish("sdk", "1.0.0", {})
    pack(registry.folder, "sdk", "1.0.0", {"index.js": "swapped"})
    with pytest.raises(MeasureError, match="hash"):
        npm.download("sdk", "1.0.0", None)


def test_a_file_that_holds_another_version_is_refused(npm, registry):
    registry.publish("sdk", "1.0.0", {}, extra={"version": "0.9.0"})
    with pytest.raises(MeasureError, match=r"holds sdk 0\.9\.0"):
        npm.download("sdk", "1.0.0", None)


def test_an_unknown_version(npm, registry):
    registry.publish("sdk", "1.0.0", {})
    with pytest.raises(UsageError, match=r"no version 1\.0\.1"):
        npm.download("sdk", "1.0.1", None)
