"""What the user is told where confinement is in the way, or is not to be had."""

import subprocess

import pytest

import diffcut
from diffcut import MeasureError, UsageError
from diffcut._sandbox.supervisor import macos
from diffcut._sandbox.supervisor.policy import Policy
from support.kit import only, verdicts
from support.repo import Repo


@pytest.fixture
def reading(kit):
    """A file of the user's, and the code that reads it in each language."""
    (file := kit.folder / "data.txt").write_text("data")
    return file, (f'open("{file}").read()', f'(await import("node:fs")).readFileSync("{file}");')


@pytest.mark.parametrize("where", ["top", "then"])
def test_a_probe_that_is_denied_a_file_is_told_the_way_out(kit, reading, where):
    file, codes = reading
    probe = kit.probe(**{where: kit.either(*codes)})
    done = kit.run("sweep", probe, "--only", "clean/4")
    assert done.returncode == 4
    assert all(word in done.stderr for word in (str(file), "--allow-read", "--no-sandbox"))
    assert verdicts(kit.sweep(probe, only="clean/4", allow_read=[file])) == ["intact"]


def test_a_denial_in_a_cut_is_not_taken_for_an_error_that_the_client_reports(kit, reading):
    """Unconfined, this candidate goes on and ends the cut stream in silence."""
    code = kit.either(*reading[1])
    then = kit.either(
        f'if toy.VERSION == "2.0.0" and "東京" not in text:\n    {code}',
        f'if (toy.VERSION === "2.0.0" && !text.includes("東京")) {code}',
    )
    probe = kit.probe({"2.0.0": "silent"}, then=then)
    result = kit.compare(probe, only="clean/1")
    assert result.exit_code == 4
    assert "the confinement denied it" in result.rows[0].candidate.reason
    assert kit.compare(probe, only="clean/1", sandbox=False).exit_code == 1


@only("pypi")
def test_a_servers_error_that_speaks_of_a_denial_is_measured(kit):
    keys = 'error_event = { error = "EACCES: the tool may not open that" }'
    result = kit.sweep(kit.probe(keys=keys), endings="error", only="error/1")
    assert "EACCES" in result.rows[0].build.error.message
    assert (verdicts(result), result.exit_code) == (["reported"], 0)


def test_a_build_that_is_denied_a_file_is_told_the_way_out(kit, source, reading):
    file, codes = reading
    with pytest.raises(MeasureError, match=r"data\.txt") as caught:
        kit.compare(baseline="latest", candidate=source(*codes), only="clean/4")
    assert "--allow-read" in caught.value.hint
    assert (
        kit.compare(
            baseline="latest", candidate=source(*codes), only="clean/4", allow_read=[file]
        ).exit_code
        == 0
    )


@only("pypi")
def test_a_build_that_is_denied_a_server_is_told_the_way_out(own_kit, kit, source):
    own_kit.publish("1.0.0")
    address = f"{own_kit.registry.url}toy/"
    tree = source(f'import urllib.request; urllib.request.urlopen("{address}")')
    with pytest.raises(MeasureError) as caught:
        kit.compare(baseline="latest", candidate=tree, only="clean/4")
    host = address.split("/")[2]
    assert f"--allow-host {host}" in caught.value.hint
    assert not own_kit.registry.requests
    assert (
        kit.compare(baseline="latest", candidate=tree, only="clean/4", allow_host=[host]).exit_code
        == 0
    )


@only("pypi")
def test_with_nothing_to_confine_it_only_releases_are_measured(kit, source, command):
    def run(candidate, *options):
        baseline = "1.0.0" if candidate == "latest" else "latest"
        words = "compare", kit.probe(), "--baseline", baseline, "--candidate", candidate
        argv = command("no-landlock", *words, "--only", "clean/4", *options)
        return subprocess.run(argv, capture_output=True, text=True)

    mark = kit.folder / "ran"
    tree = source(f'open("{mark}", "w")')
    (patch := kit.folder / "fix.diff").write_text(
        "--- /dev/null\n+++ b/toy/new.py\n@@ -0,0 +1 @@\n+NEW = 1\n"
    )
    wheel = kit.pack("3.0.0")
    other = kit.support.pack(kit.folder, "other", "1.0.0", {"other.py": ""})
    others = ["2.0.0", "--patch", patch], ["latest", "--with", f"other @ {other.as_uri()}"]
    for words in ([tree], [wheel], *others):
        done = run(*words)
        assert done.returncode == 3, done.stderr
        assert "this machine cannot confine its code: Landlock is not available" in done.stderr
        assert "--no-sandbox" in done.stderr
    assert not mark.exists()
    done = run("latest")
    assert (done.returncode, "not confined" in done.stdout) == (0, True)
    assert (run(tree, "--no-sandbox").returncode, mark.exists()) == (0, True)


@only("pypi")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sandbox": "false"}, "sandbox='false' is unclear"),
        ({"allow_read": ["no-such-file"]}, "names no file or folder"),
        ({"allow_host": ["https://me:secret@files.example/"]}, "https://files.example/ is no host"),
        ({"build_timeout": 0}, "is no length of time"),
    ],
)
def test_an_unclear_option_is_refused(kit, options, message):
    with pytest.raises(UsageError, match=message):
        kit.sweep(**options)


def test_the_profile_for_macos_allows_only_what_the_policy_names():
    """All that can be checked without a Mac."""
    policy = Policy(['/read/a "b"'], ["/write"], {}, ["/append"], only_port=8080)
    lines = macos.profile(policy).splitlines()
    assert lines[:2] == ["(version 1)", "(deny default)"]
    assert '(allow file-read* file-map-executable (subpath "/read/a \\"b\\""))' in lines
    assert [line for line in lines if "file-write*" in line] == [
        '(allow file-write* (subpath "/write"))'
    ]
    assert [line for line in lines if "(remote ip" in line] == [
        '(allow network-outbound (remote ip "localhost:8080"))'
    ]


@only("pypi")
def test_a_build_reads_the_packages_that_an_index_on_disk_links_to_and_no_other_file(kit, source):
    files = kit.folder / "mirror/files"
    for name in ("toy", "tool"):
        wheel = kit.support.pack(files, name, "2.0.0", kit.files(name=name))
        (page := kit.folder / f"mirror/simple/{name}/index.html").parent.mkdir(parents=True)
        page.write_text(f'<a href="../../files/{wheel.name}"></a><a href="../../files/key"></a>')
    (files / "key").write_text("dummy")
    tree = source(f'import os, tool; assert os.system("cat {files}/key")')
    manifest = tree / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace("requires = []", 'requires = ["tool"]'))
    index = (kit.folder / "mirror/simple").as_uri()
    assert (
        diffcut.compare(kit.probe(), candidate=tree, index_url=index, only="clean/4").exit_code == 0
    )


def test_a_build_that_clears_gits_variables_can_still_ask_for_its_version(kit):
    """As setuptools-scm does. Git may then find /etc/gitconfig, which it may not read."""
    repo = Repo(kit, "2.0.0", "v2.0.0")
    asking = 'env -i PATH="$PATH" git describe --tags; exit 1'
    with pytest.raises(MeasureError, match=r"failed\.\n  v2\.0\.0\n"):
        kit.sweep(build=repo.folder, build_command=asking, only="clean/4")


@only("pypi")
@pytest.mark.parametrize("rules", ["", "!.env\n"])
def test_a_branch_cannot_have_an_ignored_file_copied_into_its_build(kit, rules):
    repo = Repo(kit, "3.0.0")
    (repo.folder / (".git/info/exclude" if rules else ".gitignore")).write_text(".env\n")
    repo.commit("Ignore")
    repo.git("checkout", "-qb", "change")
    repo.commit("Change")
    for name in (".env", "new.py"):
        (repo.folder / name).write_text("")
    with pytest.raises(MeasureError, match=r"failed\.\n  new\.py\n"):
        kit.sweep(build=repo.folder, build_command="ls .env new.py 2>&-", only="clean/4")
    (repo.folder / ".gitignore").write_text(rules)
    repo.git("add", ".gitignore")
    repo.git("commit", "-qm", "Ignore less")
    with pytest.raises(UsageError, match=r"stop ignoring \.env, so"):
        kit.sweep(build=repo.folder, only="clean/4")
    repo.git("add", ".env")
    assert kit.sweep(build=repo.folder, only="clean/4").rows
