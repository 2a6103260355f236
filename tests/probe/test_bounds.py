"""What a stranger's project file or probe may name. Every secret here is a dummy file."""

import json
import sys
from pathlib import Path

import pytest

import diffcut
from diffcut._commands.project import ProjectFile
from diffcut._probe.loading import load_probe
from support.kit import STREAM, Kit, only, run
from support.repo import Repo

pytestmark = only("pypi")


@pytest.fixture
def repo(kit, monkeypatch):
    """A checkout, with the user's files beside it and ignored in it, and links to them."""
    repo = Repo(kit, "3.0.0")
    monkeypatch.chdir(repo.folder)
    repo.probes = Kit(kit.ecosystem, kit.registry, repo.folder)
    for name in ("../private/a.sse", "ignored/a.sse", ".env", "app/a.sse", "app/code.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(STREAM)
    Path(".gitignore").write_text("ignored\n.env\n")
    Path("link.sse").symlink_to("../private/a.sse")
    Path("linked").symlink_to("../private")
    Path("inner.sse").symlink_to("app/a.sse")
    repo.commit("Links")
    return repo


def options(text):
    Path("diffcut.toml").write_text(text)
    return ProjectFile.read().options({}, "sweep")


def with_dependency(probe, requirement):
    line = f"# dependencies = {json.dumps([requirement])}\n"
    probe.write_text(probe.read_text().replace("# [tool", f"{line}# [tool"))


@pytest.mark.parametrize("key", ["python", "node"])
@pytest.mark.parametrize("form", ["./{}", "{}", "/proc/self/cwd/{}", "/bin/sh"])
def test_a_project_file_cannot_name_a_program(repo, monkeypatch, key, form):
    monkeypatch.setenv("PATH", "/nowhere")
    Path(key).write_text("#!/bin/sh\n")
    Path(key).chmod(0o755)
    with pytest.raises(diffcut.UsageError, match=f"does not run it[\\s\\S]*--{key}"):
        options(f'{key} = "{form.format(key)}"')


def test_the_program_runs_only_if_the_user_names_it(repo):
    Path("py").write_text(f'#!/bin/sh\n: > "{repo.folder}/ran"\nexec "{sys.executable}" "$@"\n')
    Path("py").chmod(0o755)
    probe = repo.probes.probe()
    Path("diffcut.toml").write_text('python = "./py"')
    for words in (("verify", "--probe", probe), ("sweep", probe), ("check", "pypi:toy")):
        done = repo.kit.run(*words)
        assert (done.returncode, "does not run it" in done.stderr) == (2, True), done.stderr
    assert not Path("ran").exists()
    repo.kit.run("check", "pypi:toy", "--python", "./py")
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("key", "value"), [("python", "3.12"), ("python", sys.executable), ("node", ">=22")]
)
def test_it_can_name_a_version_or_a_runtime_that_diffcut_would_find(repo, key, value):
    assert getattr(options(f'{key} = "{value}"'), key) == value


@pytest.mark.parametrize(
    "line",
    [
        'streams = ["../private/a.sse"]',
        'streams = ["{above}/private/*.sse"]',
        'streams = ["link.sse"]',
        'streams = ["l*/*.sse"]',
        'streams = ["ignored/*"]',
        'streams = [".env"]',
        'streams = [".git/config"]',
        'conversation = "../private/a.sse"',
    ],
)
def test_no_stream_is_read_from_the_users_files(repo, line):
    line = line.format(above=repo.folder.parent)
    probe = repo.probes.probe(keys=line if "streams" in line else f"{line}\n# streams")
    repo.commit("Probe")
    for read in (lambda: load_probe(probe), lambda: options(line)):
        with pytest.raises(diffcut.UsageError, match="may name only that repository's files"):
            read()


def test_the_repositorys_own_streams_and_those_that_the_user_names_are_read(repo):
    line = 'streams = ["inner.sse", "new.sse", "stock:ollama"]'
    probe = repo.probes.probe(keys=line)
    repo.commit("Probe")
    Path("new.sse").write_text(STREAM)
    assert len(load_probe(probe).streams) == len(options(line).streams) == 3
    assert len(load_probe(probe, ["../private/a.sse", "ignored/a.sse"]).streams) == 2
    assert load_probe(repo.probes.probe(name="mine", keys='streams = ["../private/*"]')).streams


def test_a_committed_link_does_not_stand_in_for_a_file_that_the_user_names(repo):
    with pytest.raises(diffcut.UsageError, match="is a committed link"):
        load_probe(repo.probes.probe(), ["link.sse"])
    Path("result.json").symlink_to("../private/new")
    repo.commit("Link")
    assert "is a committed link" in run("verify", "--output", "result.json").stderr


@pytest.mark.parametrize("name", ["..", "../private", "linked", "app", ".env"])
def test_no_file_is_imported_from_the_users_files(repo, name):
    Path("app/more.py").symlink_to("../../private/a.sse")
    probe = repo.probes.probe(keys=f'imports = ["{name}"]')
    repo.commit("Probe")
    with pytest.raises(diffcut.UsageError, match="may name only that repository's files"):
        load_probe(probe)


def test_of_ignored_files_only_code_is_imported(repo):
    Path("ignored/built.py").touch()
    probe = repo.probes.probe(keys='imports = ["app", "ignored"]')
    repo.commit("Probe")
    assert {*load_probe(probe).imports.files} == {"app/a.sse", "app/code.py", "ignored/built.py"}


@pytest.mark.parametrize(
    ("address", "is_refused"),
    [
        ("file://{here}/../private", True),
        ("file://{here}/%2E%2E/private", True),
        ("file://{here}/linked", True),
        ("file://{here}", True),
        ("git+file://{here}", True),
        ("http://127.0.0.1:1/${{GH_TOKEN}}/dep.whl", True),
        ("file://{here}/app", False),
        ("http://127.0.0.1:1/dep.whl", False),
    ],
)
def test_a_requirement_names_neither_the_users_files_nor_a_variable(repo, address, is_refused):
    requirement = f"dep @ {address.format(here=repo.folder)}"
    with_dependency(probe := repo.probes.probe(), requirement)
    repo.commit("Probe")
    for read in (
        lambda: load_probe(probe).dependencies,
        lambda: options(f'with = ["{requirement}"]').with_,
    ):
        if is_refused:
            with pytest.raises(diffcut.UsageError, match="may name only"):
                read()
        else:
            assert read() == (requirement,)


def test_a_local_index_lies_in_the_repository(repo):
    assert options('index-url = "app"').index_url == "app"
    for folder in ("../private", "~", "linked"):
        with pytest.raises(diffcut.UsageError, match="leads out of the repository"):
            options(f'index-url = "{folder}"')


def test_only_the_users_own_project_file_lists_a_probe_elsewhere(repo):
    repo.kit.probe()
    options('probes = ["../probe.py"]')
    assert [each.name for each in ProjectFile.read().listings()] == ["probe"]
    repo.commit("List")
    with pytest.raises(diffcut.UsageError, match="leads out of the repository"):
        ProjectFile.read().listings()


def test_a_project_outside_git_is_bounded_by_its_folder(kit, monkeypatch):
    (folder := kit.folder / "unpacked").mkdir()
    monkeypatch.chdir(folder)
    kit.probe()
    Kit(kit.ecosystem, kit.registry, folder).probe(keys='streams = ["../hello.sse"]')
    options('probes = ["probe.py"]')
    with pytest.raises(diffcut.UsageError, match="leads out of the repository"):
        diffcut.sweep(index_url=kit.registry.url)
