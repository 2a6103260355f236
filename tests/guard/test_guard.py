"""The guard from the outside, on real registries' protocols and real installs."""

import hashlib

import pytest

import diffcut
from diffcut._runner.run import Run, run_all
from support.files import serving
from support.kit import changes, only

pytestmark = pytest.mark.quick


@pytest.fixture
def released(own_kit):
    own_kit.publish("1.0.0", "silent", published="2026-01-10")
    own_kit.publish("1.1.0", "silent", published="2026-02-10")
    own_kit.publish("1.2.0", "sound", published="2026-03-10")
    own_kit.publish("2.0.0", "sound", published="2026-06-12")
    return own_kit


def refused(kit, job="compare", **options):
    """The refusal, once it is shown that no probe code ran. Confined, it could leave no sign."""
    witness = kit.folder / "ran"
    top = kit.either(
        f"open({str(witness)!r}, 'w').close()",
        f"import fs from 'node:fs'; fs.writeFileSync({str(witness)!r}, '');",
    )
    with pytest.raises(diffcut.GuardError) as caught:
        getattr(kit, job)(kit.probe(top=top), sandbox=False, **options)
    assert not witness.exists()
    assert caught.value.hint
    return str(caught.value)


def test_an_old_release_against_the_latest_passes(released):
    result = released.compare(endings="clean")
    assert (result.baseline.version, result.candidate.version) == ("1.0.0", "2.0.0")
    assert (result.guard.order, result.guard.releases_between) == ("newer-version", 2)
    assert (result.package.latest, result.guard.waivers) == ("2.0.0", ())
    assert changes(result)[:3] == ["fixed"] * 3
    assert "--baseline 1.0.0 --candidate 2.0.0" in result.command


def test_two_old_releases_are_refused_before_anything_is_fetched(released):
    text = refused(released, candidate="1.1.0")
    assert "latest release of toy is 2.0.0" in text
    assert "1.0.0 is 3 releases and 5 months behind; 1.1.0 is 2 releases and 4 months" in text
    assert "--baseline 1.0.0 --candidate latest" in text
    assert len(released.registry.requests) == 1


def test_an_old_baseline_against_an_unreleased_build_is_refused(released):
    assert "--baseline latest" in refused(released, candidate=released.pack("3.0.0"))


def test_a_file_that_only_calls_itself_the_latest_release_is_not_current(released):
    assert "not a published release" in refused(released, candidate=released.pack("2.0.0", "wordy"))
    genuine = next(released.registry.folder.glob("toy-2.0.0*"))
    assert released.compare(candidate=genuine, only="clean/4").candidate.published


def test_a_new_release_is_noticed_at_once(released):
    released.sweep(build="2.0.0", only="clean/4")
    released.publish("2.0.1")
    assert "2.0.0 is 1 release" in refused(released, "sweep", build="2.0.0")


@only("pypi")
def test_a_stale_run_can_be_waived_and_every_report_says_so(released):
    result = released.compare(candidate="1.2.0", allow_stale=True, only="clean/4")
    assert result.guard.waivers == ("allow-stale",)
    for format in ("terminal", "markdown", "html"):
        report = diffcut.render(result, format)
        assert report.index("--allow-stale") < report.index("the response stops")


def test_a_line_has_its_own_latest_and_previous(released):
    result = released.compare(baseline="previous", line="<2", only="clean/4")
    assert (result.baseline.version, result.candidate.version) == ("1.1.0", "1.2.0")
    assert (result.package.latest, result.package.line) == ("1.2.0", "<2")
    assert "2.0.0" in result.cautions[0]
    with pytest.raises(diffcut.UsageError, match="no release in the line"):
        released.compare(line="<1")


def test_an_older_candidate_is_refused_whatever_the_waivers(released):
    waivers = {"allow_stale": True, "allow_unproven_order": True}
    assert "older" in refused(released, baseline="latest", candidate="1.2.0", **waivers)


@pytest.mark.parametrize("version", ["2.0.0", "2.0.0+abc", "0.0.0"])
def test_an_equal_or_placeholder_version_is_unproven(released, version):
    options = {"baseline": "latest", "candidate": released.pack(version, "silent")}
    assert "--allow-unproven-order" in refused(released, **options)
    result = released.compare(**options, allow_unproven_order=True, only="clean/1")
    assert (result.guard.order, result.guard.waivers) == ("unproven", ("allow-unproven-order",))
    assert changes(result) == ["regressed"]


def test_the_same_contents_are_refused_whatever_the_waivers(released):
    assert "same contents" in refused(released, baseline="latest", allow_unproven_order=True)
    twin = released.support.pack(released.folder, "toy", "2.0.0+1", released.files("2.0.0"))
    options = {"baseline": "latest", "candidate": twin, "allow_unproven_order": True}
    assert "same contents" in refused(released, **options)


def test_a_higher_version_of_the_same_files_is_pointed_out(released):
    bumped = released.support.pack(released.folder, "toy", "2.0.1", released.files("2.0.0"))
    result = released.compare(baseline="latest", candidate=bumped, only="clean/4")
    assert "same files" in result.cautions[0]


def test_a_file_rebuilt_under_the_same_name_is_measured_anew(released):
    for fault, change in [("silent", "regressed"), ("rephrased", "changed")]:
        candidate = released.pack("2.1.0", fault)
        assert changes(
            released.compare(baseline="latest", candidate=candidate, only="clean/1")
        ) == [change]


def test_a_preview_by_url_is_fetched_once_and_its_hash_recorded(released):
    preview = released.pack("2.1.0", "silent")
    with serving(preview.parent) as (url, requests):
        candidate = f"{url}/{preview.name}?token=secret"
        result = released.compare(baseline="latest", candidate=candidate, only="clean/1")
    assert len(requests) == 1
    assert result.candidate.sha256 == hashlib.sha256(preview.read_bytes()).hexdigest()
    assert "secret" not in diffcut.render(result, "json")


def test_a_sweep_takes_the_latest_or_a_newer_build(released):
    assert "--build latest" in refused(released, "sweep", build="1.2.0")
    assert "newer" in refused(released, "sweep", build=released.pack("2.0.0", "wordy"))
    assert released.sweep(build=released.pack("2.1.0"), only="clean/4").exit_code == 0


def test_a_registry_that_fails_is_a_refusal(released):
    released.registry.failing = 503
    assert "503" in refused(released)


def test_a_sweep_cannot_start_without_a_permit():
    with pytest.raises(TypeError, match="permit"):
        run_all([Run(None, None, {}, None)], None)


def test_check_passes_the_latest_and_refuses_the_rest(released):
    def check(version):
        return diffcut.check(f"{released.ecosystem}:toy", version, index_url=released.registry.url)

    assert check("2.0.0").package.latest == "2.0.0"
    with pytest.raises(diffcut.GuardError, match="1 release and 3 months behind"):
        check("1.2.0")
    with pytest.raises(diffcut.UsageError, match=r"no toy 9\.0\.0"):
        check("9.0.0")
    ahead = released.either("2.1.0rc1", "2.1.0-rc.1")
    released.publish(ahead)
    assert "ahead" in check(ahead).summary
