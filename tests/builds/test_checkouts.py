"""Checkouts as CI leaves them, and servers as they behave, with real git."""

import os
import shlex
import subprocess

import pytest

import diffcut
from diffcut._system import process
from support.kit import changes, only
from support.repo import GitServer, Repo, compare

pytestmark = only("pypi")

LIST_FILES = "find . -path ./.git -prune -o ! -type d -print | sort | tr '\\n' ' '; exit 1"


@pytest.fixture
def kit(own_kit, monkeypatch):
    monkeypatch.setenv("DIFFCUT_CACHE_DIR", str(own_kit.folder / "cache"))
    own_kit.registry.publish("toy", "1.0.0", own_kit.files("any", "silent"))
    return own_kit


@pytest.fixture
def server(kit):
    with GitServer(kit.folder) as serving:
        yield serving


@pytest.fixture
def repo(kit):
    """`old.bin` is only in the history, and `docs/` is needed by no build."""
    repo = Repo(kit)
    (repo.folder / "docs").mkdir()
    (repo.folder / "docs/page.md").write_text("words")
    (repo.folder / ".gitignore").write_text(".env\n")
    (repo.folder / "old.bin").write_text("an old file")
    repo.commit("Add")
    repo.old = repo.git("rev-parse", "HEAD:old.bin")
    repo.git("rm", "-q", "old.bin")
    repo.commit("Remove")
    repo.head = repo.fix()
    return repo


def clone(repo, url, *options):
    repo.git("clone", "-q", "--branch=fix", *options, url, str(folder := repo.kit.folder / "clone"))
    return folder


def lose(repo, name):
    (repo.folder / ".git/objects" / name[:2] / name[2:]).unlink()


def files_in_the_build(kit, candidate):
    with pytest.raises(diffcut.MeasureError) as caught:
        compare(kit, candidate, build_command=LIST_FILES)
    return {word[2:] for word in caught.value.message.split() if word.startswith("./")}


def is_fixed_and_clean(result):
    return (changes(result), result.candidate.dirty) == (["fixed"], False)


def in_the_cache(kit, name):
    stores = (path for path in kit.folder.glob("cache/*/git/*") if (path / "HEAD").exists())
    asked = (["git", "--git-dir", store, "cat-file", "-e", name] for store in stores)
    return any(subprocess.run(argv).returncode == 0 for argv in asked)


def test_a_server_is_asked_for_no_old_file_and_no_other_branch(kit, repo, server):
    repo.git("checkout", "-qb", "Other")
    other = repo.commit("Elsewhere")
    repo.git("checkout", "-q", "main")
    repo.git("branch", "other", other)
    result = compare(kit, f"git+{server.url}/repo@fix")
    assert (result.guard.order, changes(result)) == ("contains-release", ["fixed"])
    assert [in_the_cache(kit, each) for each in (repo.head, repo.old, other)] == [
        True,
        False,
        False,
    ]
    # No ref is a file of its own name, so none can collide where case is ignored.
    assert not [*kit.folder.glob("cache/*/git/*/refs/[ht][ea][ag]*/*")]


@pytest.mark.parametrize("filters", [True, False])
def test_a_pull_request_on_a_server_builds_in_every_way(kit, repo, server, monkeypatch, filters):
    server.filters = filters
    repo.git("tag", "-afm", "Release", "v1.0.0", "v1.0.0")
    repo.open_pull(monkeypatch)
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{server.url}/repo.insteadOf")
    for options in ({"baseline": "merge-base"}, {"onto_release": True}):
        assert changes(compare(kit, "acme/toy#7", **options)) == ["fixed"]
    assert compare(kit, f"git+{server.url}/repo@{repo.head[:9]}").candidate.commit == repo.head


def test_a_tag_that_is_new_on_a_fetched_commit_gives_the_version(kit, server):
    repo = Repo(kit, version=None)
    head = repo.fix()
    repo.commit("Later")
    assert compare(kit, f"git+{server.url}/repo@fix").candidate.version.startswith("1.0.1")
    repo.git("tag", "-am", "Release", "v3.0.0", head)
    assert compare(kit, f"git+{server.url}/repo@fix~0").candidate.version.startswith("3.0.0")


def test_on_github_enterprise_the_short_form_means_that_server(kit, repo, server, monkeypatch):
    repo.git("update-ref", "refs/pull/7/head", "fix")
    (kit.folder / "acme").mkdir()
    (kit.folder / "acme/toy").symlink_to(repo.folder)
    monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "http")
    result = compare(kit, "acme/toy#7")
    assert result.candidate.commit == repo.head
    assert f"{server.url}/acme/toy/pull/7" in result.command


def test_a_repository_that_lacks_an_old_file_builds(kit, repo):
    lose(repo, repo.old)
    assert changes(compare(kit, f"{repo.url}@fix", baseline="merge-base")) == ["fixed"]
    repo.git("checkout", "-q", "fix")
    assert is_fixed_and_clean(compare(kit, repo.folder))


def test_a_missing_page_is_named_and_missing_code_is_refused(kit, repo):
    lose(repo, repo.git("rev-parse", "fix:docs/page.md"))
    result = compare(kit, f"{repo.url}@fix", onto_release=True)
    assert changes(result) == ["fixed"]
    result = compare(kit, f"{repo.url}@fix")
    assert "lacks the contents of docs/page.md" in result.remarks[0]
    lose(repo, repo.git("rev-parse", "fix:toy/__init__.py"))
    with pytest.raises(diffcut.MeasureError, match=r"lacks the contents of toy/__init__\.py"):
        compare(kit, f"{repo.url}@fix")


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_with_its_own_login_and_not_into_itself(
    kit, repo, server, left_out
):
    server.authorization = "Basic c2VjcmV0"
    login = f"http.{server.url}/.extraheader=Authorization: {server.authorization}"
    folder = clone(repo, f"{server.url}/repo", f"--filter={left_out}", "--config", login)
    before = sorted(folder.rglob("*"))
    assert is_fixed_and_clean(compare(kit, folder, baseline="merge-base"))
    assert sorted(folder.rglob("*")) == before


def test_a_partial_clone_that_cannot_fetch_is_told_the_command_that_mends_it(kit, repo, server):
    folder = clone(repo, f"{server.url}/repo", "--filter=blob:none")
    server.authorization = "nobody's"
    with pytest.raises(diffcut.MeasureError, match=r"partial clone[\s\S]*403") as caught:
        compare(kit, folder, baseline="merge-base")
    server.authorization = None
    subprocess.run(shlex.split(caught.value.hint.split("run: ")[1].splitlines()[0]), check=True)
    server.authorization = "nobody's"
    assert is_fixed_and_clean(compare(kit, folder, baseline="merge-base"))


def test_a_shallow_clone_is_told_the_command_that_mends_it(kit, repo):
    folder = clone(repo, repo.folder.as_uri(), "--depth=1")
    for options in ({"base": "origin/main"}, {}):
        with pytest.raises(diffcut.DiffcutError, match="fetch-depth: 0") as caught:
            compare(kit, folder, baseline="merge-base", **options)
    subprocess.run(shlex.split(caught.value.hint.splitlines()[-1]), cwd=folder, check=True)
    assert is_fixed_and_clean(compare(kit, folder, baseline="merge-base"))


def test_a_sparse_checkout_is_clean_and_builds_with_all_its_files(kit, repo):
    folder = clone(repo, repo.folder.as_uri(), "--sparse")
    assert not (folder / "toy").exists()
    assert is_fixed_and_clean(compare(kit, folder, onto_release=True))


def test_a_sparse_checkout_does_without_what_it_cannot_fetch(kit, repo, server):
    folder = clone(repo, f"{server.url}/repo", "--sparse", "--filter=blob:none")
    repo.git("-C", str(folder), "sparse-checkout", "set", "toy")
    server.authorization = "nobody's"
    result = compare(kit, folder)
    assert is_fixed_and_clean(result)
    assert "docs/page.md" in result.remarks[0]


def test_links_line_ends_and_modes_do_not_make_a_checkout_edited(kit, repo):
    repo.git("checkout", "-q", "fix")
    (repo.folder / "link").symlink_to("./docs/page.md")
    (repo.folder / "notes.txt").write_text("one\ntwo\n")
    repo.commit("Add a link")
    repo.git("checkout", "-q", "main")
    folder = clone(repo, repo.folder.as_uri(), "--config", "core.autocrlf=true")
    repo.git("-C", str(folder), "config", "core.filemode", "false")
    (folder / "notes.txt").chmod(0o755)
    assert (folder / "notes.txt").read_bytes() == b"one\r\ntwo\r\n"
    assert is_fixed_and_clean(compare(kit, folder, onto_release=True))


@pytest.mark.parametrize("how", ["new", "deleted", "staged", "--assume-unchanged"])
def test_every_kind_of_edit_counts(kit, repo, how):
    repo.git("checkout", "-q", "fix")
    page = repo.folder / "docs" / ("new.md" if how == "new" else "page.md")
    page.unlink() if how == "deleted" else page.write_text("other words")
    if how in ("staged", "--assume-unchanged"):
        repo.git("update-index", *[how] * (how != "staged"), "docs/page.md")
    assert compare(kit, repo.folder).candidate.dirty


def test_a_linked_work_tree_builds(kit, repo):
    repo.git("worktree", "add", "-q", str(kit.folder / "linked"), "fix")
    assert is_fixed_and_clean(compare(kit, kit.folder / "linked", baseline="merge-base"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a checkout to another user")
def test_another_users_checkout_counts_as_git(kit, repo):
    repo.git("checkout", "-q", "fix")
    (repo.folder / ".env").write_text("KEY=hush")
    for path in (repo.folder, *repo.folder.rglob("*")):
        os.lchown(path, 12345, 12345)
    assert is_fixed_and_clean(compare(kit, repo.folder, baseline="merge-base"))
    assert ".env" not in files_in_the_build(kit, repo.folder)
    os.chown(repo.folder / "toy", 0, 0)
    with pytest.raises(diffcut.UsageError, match=r"safe\.directory"):
        compare(kit, repo.folder / "toy")


def test_ignored_files_stay_out_where_no_commit_has_the_folder(kit, repo):
    for name in ("untracked", "ignored"):
        folder = kit.support.write_project(repo.folder / name, "toy", "1.1.0", kit.files())
        (folder / ".gitignore").write_text("secret\n")
        (folder / "secret").write_text("hush")
        (repo.folder / ".git/info/exclude").write_text("/ignored\n")
        assert files_in_the_build(kit, folder) & {"secret", "pyproject.toml"} == {"pyproject.toml"}


def test_a_repository_that_git_cannot_read_is_not_taken_for_a_plain_folder(kit, repo):
    (repo.folder / ".git/HEAD").write_text("garbage")
    with pytest.raises(diffcut.UsageError, match="Git cannot read the repository"):
        compare(kit, repo.folder)


@pytest.fixture
def with_submodule(kit, repo):
    """The fix moves the package's code into a submodule."""
    inner = Repo(kit, folder="inner")
    (inner.folder / "__init__.py").write_text(kit.files("any", "sound")["toy/__init__.py"])
    (inner.folder / ".gitignore").write_text("secret\n")
    inner.git("rm", "-rq", "toy", "pyproject.toml", "_backend.py")
    inner.commit("The code alone")
    repo.git("checkout", "-q", "fix")
    repo.git("rm", "-rq", "toy")
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../inner", "toy")
    repo.commit("Use a submodule")
    return repo


def test_a_submodule_is_fetched(kit, with_submodule, server):
    assert changes(compare(kit, f"git+{server.url}/repo@fix")) == ["fixed"]
    folder = clone(with_submodule, f"{server.url}/repo")
    assert not any((folder / "toy").iterdir())
    assert is_fixed_and_clean(compare(kit, folder))


def test_a_checked_out_submodule_is_taken_as_it_stands(kit, with_submodule):
    folder = with_submodule.folder
    (kit.folder / "inner").rename(kit.folder / "gone")
    (folder / "toy/secret").write_text("hush")
    assert is_fixed_and_clean(compare(kit, folder, onto_release=True))
    assert "toy/secret" not in files_in_the_build(kit, folder)
    (folder / "toy/__init__.py").write_text(kit.files("any", "repeats")["toy/__init__.py"])
    result = compare(kit, folder, onto_release=True)
    assert (result.candidate.dirty, result.rows[0].candidate.verdict) == (True, "altered")


@pytest.mark.parametrize(("url", "why"), [("../gone", "Cannot fetch"), ("INNER", "not a server's")])
def test_a_submodule_that_cannot_be_had_is_named(kit, repo, server, url, why):
    inner = Repo(kit, folder="inner")
    repo.git("checkout", "-q", "fix")
    url = url.replace("INNER", str(inner.folder))
    (repo.folder / ".gitmodules").write_text(f'[submodule "x"]\npath = extra\nurl = {url}\n')
    (repo.folder / "extra").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{inner.start},extra")
    repo.commit("Add a submodule")
    result = compare(kit, f"git+{server.url}/repo@fix")
    assert changes(result) == ["fixed"]
    assert "submodule extra could not be fetched" in result.remarks[0]
    assert why in result.remarks[0]
    with pytest.raises(diffcut.MeasureError, match="git submodule update --init"):
        compare(kit, f"git+{server.url}/repo@fix", build_command="exit 1")


def test_a_failed_build_shows_its_first_error_without_colours(kit, repo):
    command = (
        "seq 100; printf '\\033[31msrc/a.ts(3,1): error TS2307: no module\\033[0m\\n'; "
        "seq 200 300; echo 'the last line'; exit 1"
    )
    with pytest.raises(diffcut.MeasureError) as caught:
        compare(kit, f"{repo.url}@fix", build_command=command)
    lines = [line.strip() for line in caught.value.message.splitlines()]
    assert {"src/a.ts(3,1): error TS2307: no module", "the last line"} <= set(lines)
    assert len(lines) < 30


def test_a_long_build_shows_that_it_is_alive(kit, repo, monkeypatch):
    monkeypatch.setattr(process, "_REMINDER_SECONDS", 0.05)
    seen, said = kit.folder / "seen", []

    def hear(text):
        said.append(text)
        if text.startswith("Still building"):
            seen.touch()

    wait = f"for _ in $(seq 200); do [ -e {seen} ] || sleep 0.1; done"
    compare(kit, f"{repo.url}@fix", build_command=wait, on_message=hear)
    assert seen.exists(), said
