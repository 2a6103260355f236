import pytest

import diffcut
from support.kit import only


def bisect(kit, faults, **options):
    for number, fault in enumerate(faults):
        if fault == "uninstallable":
            kit.publish(f"1.{number}.0", dependencies=["nowhere"])
        else:
            kit.publish(f"1.{number}.0", fault)
    options = {"first": "1.0.0", "endings": "drop", **options}
    return diffcut.bisect(kit.probe(), index_url=kit.registry.url, **options)


def pairs(result):
    return [(flip.before, flip.after) for flip in result.flips]


@only("pypi")
def test_each_flip_is_found_and_the_latest_release_is_stated(own_kit):
    faults = ["silent"] * 2 + ["sound"] * 4 + ["reads-on"] * 2 + ["repeats"]
    result = bisect(own_kit, faults, last="1.7.0")
    assert pairs(result) == [("1.1.0", "1.2.0"), ("1.5.0", "1.6.0")]
    assert [row.change for row in result.flips[0].rows][:3] == ["fixed"] * 3
    assert result.flips[1].rows[-1].change == "regressed"
    assert (result.release.version, result.rows[1].release.verdict) == ("1.8.0", "altered")
    assert result.guard.waivers == ()
    diffcut.save(result, own_kit.folder / "result.json")
    assert diffcut.load(own_kit.folder / "result.json") == result
    assert "1.8.0" in diffcut.render(result, "markdown")


@only("pypi")
def test_releases_that_cannot_be_installed_are_skipped_and_named(own_kit):
    result = bisect(
        own_kit, ["silent", "silent", "uninstallable", "sound", "uninstallable"], last="1.3.0"
    )
    assert (pairs(result), result.flips[0].skipped) == ([("1.1.0", "1.3.0")], ("1.2.0",))
    assert "nowhere" in result.search.skipped[0].reason
    assert "1.4.0, was not measured" in result.cautions[-1]


@only("pypi")
def test_the_release_that_mended_a_failing_control_is_found(own_kit):
    assert pairs(bisect(own_kit, ["raises"] * 4 + ["sound"] * 2)) == [("1.3.0", "1.4.0")]


@only("pypi")
def test_equal_ends_need_no_search(own_kit):
    result = bisect(own_kit, ["sound"] * 5)
    assert (result.flips, result.search.measured) == ([], ("1.0.0", "1.4.0"))
    with pytest.raises(diffcut.UsageError, match="not below"):
        bisect(own_kit, [], first="1.3.0", last="1.1.0")
