"""Branches, pull requests and folders, in real local repositories."""

import shlex

import pytest

import diffcut
from diffcut._commands.cli.main import main
from support.kit import changes, only
from support.repo import PULL, Repo, compare


@pytest.fixture
def kit(own_kit):
    own_kit.registry.publish("toy", "1.0.0", own_kit.files("any", "silent"))
    return own_kit


@only("pypi")
def test_history_proves_a_branch_with_a_static_version_newer(kit):
    repo = Repo(kit, tag="toy@1.0.0")
    head = repo.fix()
    result = compare(kit, f"{repo.url}@fix")
    assert (result.guard.order, result.guard.commits) == ("contains-release", 1)
    assert (result.candidate.version, result.candidate.commit) == ("1.0.0", head)
    assert changes(result) == ["fixed"]
    report = diffcut.render(result, "markdown")
    assert head[:7] in report
    assert "this change alone" not in report


def test_a_version_derived_from_tags_sees_the_whole_history(kit):
    repo = Repo(kit, version=None)
    head = repo.fix()
    result = compare(kit, f"{repo.url}@{head[:8]}")
    assert result.candidate.version.startswith("1.0.1")
    assert (result.guard.order, changes(result)) == ("contains-release", ["fixed"])


@only("pypi")
def test_a_shallow_clone_proves_nothing_until_it_is_deepened(kit):
    repo, shallow = Repo(kit, version=None), kit.folder / "shallow"
    repo.fix()
    repo.git("clone", "-q", "--depth=1", "--branch=fix", repo.folder.as_uri(), str(shallow))
    with pytest.raises(diffcut.GuardError, match=r"placeholder[\s\S]*--unshallow"):
        compare(kit, shallow)
    repo.git("-C", str(shallow), "fetch", "-q", "--unshallow", "--tags")
    assert compare(kit, shallow).guard.order == "contains-release"


@only("pypi")
def test_a_branch_behind_the_release_is_refused_with_two_commands_that_work(kit):
    repo = Repo(kit)
    repo.fix(repo.start)
    with pytest.raises(diffcut.GuardError, match=r"lacks 1 commit of v1\.0\.0") as caught:
        compare(kit, f"{repo.url}@fix")
    commands = [shlex.split(line) for line in caught.value.hint.splitlines() if "diffcut" in line]
    results = []
    for command in commands:
        assert main([*command[1:], "--output", str(kit.folder / "result.json")]) == 0
        results.append(diffcut.load(kit.folder / "result.json"))
    onto, merge_base = results
    assert [(r.guard.order, changes(r)) for r in results] == [("isolated", ["fixed"])] * 2
    assert (onto.baseline.published, onto.release) == (True, None)
    assert (merge_base.baseline.commit, merge_base.release.version) == (repo.start, "1.0.0")
    assert merge_base.rows[0].release.verdict == "silent"


@only("pypi")
def test_a_higher_version_that_lacks_the_releases_commits_says_so(kit):
    repo = Repo(kit)
    repo.fix(repo.start, "2.0.0")
    result = compare(kit, f"{repo.url}@fix")
    assert result.guard.order == "newer-version"
    assert result.cautions[0] == "The candidate lacks 1 commit of v1.0.0."


@only("pypi")
def test_a_pull_request_is_measured_as_merged_unless_that_is_stale(kit, monkeypatch):
    repo = Repo(kit)
    repo.fix(repo.start)
    repo.open_pull(monkeypatch)
    result = compare(kit, PULL)
    assert result.candidate.commit == repo.git("rev-parse", "refs/pull/7/merge")
    assert (result.guard.order, changes(result)) == ("contains-release", ["fixed"])

    repo.git("checkout", "-q", "fix")
    repo.write("repeats")
    head = repo.commit("Spoil the fix")
    repo.git("update-ref", "refs/pull/7/head", head)
    repo.git("checkout", "-q", "main")
    with pytest.raises(diffcut.GuardError, match="merge ref lags"):
        compare(kit, PULL)
    result = compare(kit, PULL, onto_release=True)
    assert (result.candidate.commit, result.rows[0].candidate.verdict) == (head, "altered")


@only("pypi")
def test_a_merged_pull_request_still_has_a_merge_base(kit, monkeypatch):
    repo = Repo(kit)
    repo.fix(repo.start)
    repo.open_pull(monkeypatch)
    repo.git("update-ref", "-d", "refs/pull/7/merge")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "fix")
    result = compare(kit, PULL, baseline="merge-base")
    assert (result.baseline.commit, changes(result)) == (repo.start, ["fixed"])
    with pytest.raises(diffcut.UsageError, match="no pull request"):
        compare(kit, PULL + "1")


@only("pypi")
def test_a_tag_that_does_not_build_the_published_files_is_not_passed_off_as_them(own_kit):
    own_kit.publish("1.0.0", "repeats")
    repo = Repo(own_kit)
    repo.fix()
    result = compare(own_kit, f"{repo.url}@fix", onto_release=True)
    [row] = result.rows
    assert (row.baseline.verdict, row.release.verdict) == ("silent", "altered")
    assert not result.baseline.published


@only("pypi")
def test_a_change_that_conflicts_with_the_release_or_is_in_it_is_an_error(kit):
    repo = Repo(kit)
    repo.fix(repo.start)
    for fault, message in [("wordy", "conflicts in toy/__init__.py"), ("sound", "has it already")]:
        repo.write(fault)
        repo.commit("Another change")
        repo.git("tag", "-f", "v1.0.0")
        with pytest.raises(diffcut.MeasureError, match=message):
            compare(kit, f"{repo.url}@fix", onto_release=True)


def test_a_tag_counts_only_if_its_tree_has_that_version(kit):
    """As in a monorepo whose bare tags are another package's."""
    repo = Repo(kit, version="0.3.0", tag="1.0.0")
    repo.fix()
    for options in ({}, {"release_tag": "1.0.0"}):
        with pytest.raises(diffcut.GuardError, match=r"0\.3\.0"):
            compare(kit, f"{repo.url}@fix", **options)

    repo.write("silent", "1.0.0")
    repo.commit("Release")
    repo.git("tag", "sdk==1.0.0")
    with pytest.raises(diffcut.GuardError, match=r"older.*lacks 1 commit of sdk==1\.0\.0"):
        compare(kit, f"{repo.url}@fix")
    repo.write("sound", "1.0.0")
    repo.commit("Fix")
    assert compare(kit, f"{repo.url}@main").guard.evidence.startswith("contains sdk==1.0.0")


@only("pypi")
def test_an_unusual_tag_can_be_named(kit):
    repo = Repo(kit, tag="shipped/1.0.0-final")
    repo.fix()
    with pytest.raises(diffcut.GuardError, match="--release-tag"):
        compare(kit, f"{repo.url}@fix")
    result = compare(kit, f"{repo.url}@fix", release_tag="shipped/{version}-final")
    assert result.guard.order == "contains-release"


@only("pypi")
def test_the_releases_own_commit_and_a_deleted_branch_are_refused(kit):
    repo = Repo(kit)
    with pytest.raises(diffcut.GuardError, match="false result"):
        compare(kit, repo.url)
    repo.fix()
    compare(kit, f"{repo.url}@fix")
    repo.git("branch", "-qD", "fix")
    with pytest.raises(diffcut.UsageError, match="no branch, tag or commit fix"):
        compare(kit, f"{repo.url}@fix")


def test_a_fix_in_a_sibling_package_is_what_runs(own_kit):
    kit, root = own_kit, own_kit.folder / "repo"
    needs = [kit.pin("parser", "1.0.0")]
    kit.registry.publish("parser", "1.0.0", kit.files("any", "silent", "parser"))
    kit.registry.publish("toy", "1.0.0", kit.files_using("parser"), dependencies=needs)

    class Monorepo(Repo):
        def write(self, fault, version=None):
            parser = ("1.0.0", kit.files("any", fault, "parser"), [])
            kit.support.write_workspace(
                root, {"toy": ("1.0.0", kit.files_using("parser"), needs), "parser": parser}
            )

    repo = Monorepo(kit)
    repo.fix()
    assert changes(compare(kit, f"{repo.url}@fix")) == ["fixed"]
    repo.git("checkout", "-q", "fix")
    assert changes(compare(kit, root / "packages" / "toy")) == ["fixed"]


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_a_folder_is_measured_as_it_stands_and_never_written_to(kit):
    repo = Repo(kit)
    for fault, change in [("sound", "fixed"), ("repeats", "still-broken")]:
        repo.write(fault)
        before = snapshot(repo.folder)
        result = compare(kit, repo.folder)
        assert (changes(result), result.candidate.dirty) == ([change], True)
        assert snapshot(repo.folder) == before
    assert compare(kit, repo.folder, baseline="merge-base").guard.order == "isolated"


def test_a_folder_outside_git_goes_by_its_version(kit):
    folder = kit.support.write_project(kit.folder / "plain", "toy", "1.1.0", kit.files())
    result = compare(kit, folder)
    assert (result.guard.order, result.candidate.commit) == ("newer-version", None)
    with pytest.raises(diffcut.UsageError, match="git history"):
        compare(kit, folder, onto_release=True)


def test_a_failed_build_shows_the_end_of_its_log_and_gets_no_token(kit, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hush-hush")
    folder = kit.support.write_project(kit.folder / "plain", "toy", "1.1.0", kit.files())
    with pytest.raises(diffcut.MeasureError, match=r"token=\.[\s\S]*The whole log is in"):
        compare(kit, folder, build_command='echo "token=$GITHUB_TOKEN."; exit 3')


def test_the_third_column_gets_what_it_needs_from_after_the_date(own_kit):
    kit = own_kit
    kit.publish("2.0.0", name="parser", published="2024-05-01")
    needs = {"dependencies": [kit.pin("parser", "2.0.0")], "published": "2024-05-01"}
    kit.registry.publish("toy", "2.0.0", kit.files_using("parser"), **needs)
    repo = Repo(kit)
    repo.fix()
    result = compare(kit, f"{repo.url}@fix", baseline="merge-base", as_of="2024-01-01")
    assert (changes(result), result.release.dependencies) == (["fixed"], {"parser": "2.0.0"})
    assert "younger than --as-of 2024-01-01" in result.remarks[0]
