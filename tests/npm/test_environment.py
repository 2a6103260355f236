import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from diffcut._common.errors import MeasureError, UsageError
from diffcut._sandbox.sandbox import Sandbox
from diffcut._system.cache import Cache
from support.npm_registry import pack, write_project

NONE = frozenset()


def exporting(text):
    return {"index.js": f"export default '{text}';"}


def passing_on(name):
    return {"index.js": f"export {{ default }} from '{name}';"}


@pytest.fixture(
    params=[
        pytest.param(None, id="own-npm"),
        # The majors differ in how they apply overrides, and in what they refuse by default.
        pytest.param("10.9.4", marks=pytest.mark.real),
        pytest.param("12.2.3", marks=pytest.mark.real),
    ]
)
def node(request, new_npm, shared_cache_dir):
    """The path of a Node that has this version of npm with it."""
    if request.param is None:
        return None
    cache = Cache(shared_cache_dir)
    real = new_npm(cache=cache, index_url=None, node="22.22.2")

    def fill(prefix):
        node = real.interpreter({})
        conda = node.executable.parent.parent
        ignore = shutil.ignore_patterns("node_modules", "include", "npm", "npx")
        shutil.copytree(conda, prefix, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        (prefix / "lib/node_modules/npm").mkdir(parents=True)
        tarball = real.download("npm", request.param, node).path
        argv = ["tar", "xzf", tarball, "--strip-components=1"]
        subprocess.run(argv, cwd=prefix / "lib/node_modules/npm", check=True)

    return str(cache.entry("test-nodes", request.param.replace(".", "-"), fill) / "bin/node")


@pytest.fixture
def on_node(new_npm, node, shared_cache_dir):
    def make(*readable, **settings):
        # A copy of conda's Node still looks for its files in the original.
        sandbox = Sandbox(readable=[*readable, *[shared_cache_dir] * bool(node)])
        return new_npm(node=node, sandbox=sandbox, **settings)

    return make


@pytest.fixture
def npm(on_node):
    return on_node()


@pytest.fixture
def dep(registry):
    for version, date in {
        "1.0.0": "2024-01-01",
        "1.1.0": "2025-01-01",
        "2.0.0": "2026-01-01",
    }.items():
        registry.publish("dep", version, exporting(version), published=date)


def test_a_rebuilt_file_of_the_same_name_is_never_stale(
    npm, tmp_path, recipe_of, install, imported
):
    lock = None
    for text in ("before", "after"):
        recipe = recipe_of(npm, pack(tmp_path, "sdk", "1.0.0", exporting(text)))
        lock = npm.resolve(recipe, lock, NONE)
        assert imported(install(npm, recipe, lock), "sdk") == text


def test_a_lock_serves_a_later_run_elsewhere(
    npm, new_npm, dep, registry, tmp_path, recipe_of, install, imported
):
    first, moved = (
        pack(tmp_path / folder, "sdk", "1.0.0", passing_on("dep"), dependencies=["dep@^1"])
        for folder in ("first", "moved")
    )
    lock = npm.resolve(recipe_of(npm, first), None, NONE)
    first.unlink()
    registry.publish("dep", "1.2.0", exporting("1.2.0"))
    later = new_npm(cache=Cache(tmp_path / "another"))
    assert imported(install(later, recipe_of(later, moved), lock), "sdk") == "1.1.0"
    assert str(tmp_path) not in lock.text


def test_a_pin_replaces_nested_copies(npm, dep, tmp_path, recipe_of, install, imported, said):
    sdk = pack(tmp_path, "sdk", "1.0.0", passing_on("dep"), dependencies=["dep@^1"])
    loose = npm.resolve(recipe_of(npm, sdk, "dep@^2"), None, NONE)
    assert loose.pins == {"dep": "1.1.0, 2.0.0"}
    assert "leaves other copies in place" in said[-1]
    for pin in ("dep@2.0.0", "dep@latest"):
        recipe = recipe_of(npm, sdk, "dep@^1", pin)
        lock = npm.resolve(recipe, loose, NONE)
        assert lock.pins == {"dep": "2.0.0"}
    assert imported(install(npm, recipe, lock), "sdk") == "2.0.0"


def test_a_sibling_replaces_every_published_copy(
    npm, dep, registry, tmp_path, recipe_of, install, imported
):
    registry.publish("middle", "1.0.0", passing_on("dep"), dependencies=["dep@1.0.0"])
    sdk = pack(tmp_path, "sdk", "1.0.0", passing_on("middle"), dependencies=["middle", "dep@^2"])
    released = npm.resolve(recipe_of(npm, sdk), None, NONE)
    recipe = recipe_of(npm, sdk, siblings=[pack(tmp_path, "dep", "2.0.0", exporting("fixed"))])
    built = npm.resolve(recipe, released, NONE)
    folder = install(npm, recipe, built)
    assert imported(folder, "sdk") == "fixed"
    assert [one.name for one in npm.read_back(folder)] == ["dep", "middle", "sdk"]

    # The fix must not travel back to the baseline in the candidate's lock.
    again = npm.resolve(recipe_of(npm, sdk), built, NONE)
    folder = install(npm, recipe_of(npm, sdk), again)
    assert imported(folder, "sdk") == "1.0.0"
    copies = [one.root / "index.js" for one in npm.read_back(folder) if one.name == "dep"]
    assert ["fixed" in copy.read_text() for copy in copies] == [False, False]
    assert again.pins == released.pins


@pytest.mark.parametrize("kind", ["dependencies", "peerDependencies"])
def test_a_plugin_gets_the_measured_copy(
    npm, registry, tmp_path, recipe_of, install, imported, kind
):
    release = registry.publish("sdk", "1.0.0", exporting("published"))
    registry.publish("plugin", "1.0.0", passing_on("sdk"), extra={kind: {"sdk": "^1"}})
    baseline = npm.resolve(recipe_of(npm, release, "plugin"), None, NONE)
    preview = pack(tmp_path, "sdk", "0.0.0-preview-1a2b", exporting("preview"))
    recipe = recipe_of(npm, preview, "plugin")
    assert (
        imported(install(npm, recipe, npm.resolve(recipe, baseline, NONE)), "plugin") == "preview"
    )


def test_a_bundled_copy_that_cannot_be_replaced_is_refused(npm, dep, tmp_path, recipe_of):
    files = {"node_modules/dep/package.json": '{"name": "dep", "version": "1.0.0"}'}
    bundling = {"bundleDependencies": ["dep"]}
    sdk = pack(tmp_path, "sdk", "1.0.0", files, dependencies=["dep@^1"], extra=bundling)
    with pytest.raises(MeasureError, match="cannot replace the copy of dep"):
        npm.resolve(recipe_of(npm, sdk, "dep@2.0.0"), None, NONE)


def test_a_seed_moves_only_what_must_move(npm, dep, registry, tmp_path, recipe_of):
    for name in ("kept", "freed", "gone"):
        registry.publish(name, "1.0.0", {})
    old = pack(tmp_path, "sdk", "1.0.0", {}, dependencies=["dep@^1", "kept", "freed", "gone"])
    new = pack(tmp_path, "sdk", "2.0.0", {}, dependencies=["dep@^2", "kept", "freed"])
    baseline = npm.resolve(recipe_of(npm, old), None, NONE)
    for name in ("kept", "freed"):
        registry.publish(name, "1.5.0", {})
    lock = npm.resolve(recipe_of(npm, new), baseline, frozenset({"freed"}))
    assert lock.pins == {"dep": "2.0.0", "freed": "1.5.0", "kept": "1.0.0"}


def test_a_seed_gives_way_to_a_new_peer_range(npm, dep, tmp_path, recipe_of):
    old, new = (
        pack(tmp_path, "sdk", f"{major}.0.0", {}, extra={"peerDependencies": {"dep": f"^{major}"}})
        for major in (1, 2)
    )
    baseline = npm.resolve(recipe_of(npm, old), None, NONE)
    assert npm.resolve(recipe_of(npm, new), baseline, NONE).pins == {"dep": "2.0.0"}


def test_as_of_holds_back_dependencies_but_not_the_archive(npm, dep, registry, recipe_of):
    sdk = registry.publish("sdk", "1.0.0", {}, dependencies=["dep@^1"], published="2026-06-01")
    today = npm.resolve(recipe_of(npm, sdk), None, NONE)
    then = recipe_of(npm, sdk, as_of=datetime(2024, 6, 1, tzinfo=UTC))
    assert today.pins == {"dep": "1.1.0"}
    assert npm.resolve(then, today, NONE).pins == {"dep": "1.0.0"}


def test_as_of_needs_a_registry_with_dates(npm, registry, tmp_path, recipe_of):
    registry.publish("dep", "1.0.0", {})
    registry.dates["dep"].clear()
    sdk = pack(tmp_path, "sdk", "1.0.0", {}, dependencies=["dep"])
    with pytest.raises(MeasureError, match="no date"):
        npm.resolve(recipe_of(npm, sdk, as_of=datetime(2024, 6, 1, tzinfo=UTC)), None, NONE)


def test_npm_may_not_pass_over_a_release_for_its_engines(npm, dep, registry, tmp_path, recipe_of):
    registry.publish("dep", "3.0.0", {}, requires=">=99")
    sdk = pack(tmp_path, "sdk", "1.0.0", {})
    with pytest.raises(UsageError, match=r"would take 2\.0\.0, because 3\.0\.0 needs Node >=99"):
        npm.resolve(recipe_of(npm, sdk, "dep"), None, NONE)
    assert npm.resolve(recipe_of(npm, sdk, "dep@^2"), None, NONE).pins == {"dep": "2.0.0"}


def test_a_preview_gets_its_siblings_by_url(
    npm, dep, registry, tmp_path, recipe_of, install, imported
):
    for text in ("first push", "second push"):
        url = registry.url_of(pack(registry.folder, "dep", "0.0.0-preview", exporting(text)))
        sdk = pack(tmp_path, "sdk", "1.0.0", passing_on("dep"), dependencies=[f"dep@{url}"])
        recipe = recipe_of(npm, sdk, "dep@^1")
        preview = npm.resolve(recipe, None, NONE)
        folder = install(npm, recipe, preview)
        assert imported(folder, "sdk") == imported(folder, "dep") == text
    release = pack(tmp_path, "sdk", "0.9.0", {}, dependencies=["dep@*"])
    assert npm.resolve(recipe_of(npm, release), preview, NONE).pins == {"dep": "2.0.0"}


def test_install_scripts_run_only_when_asked(on_node, tmp_path, recipe_of, install):
    sdk = pack(tmp_path, "sdk", "1.0.0", {}, extra={"scripts": {"postinstall": "touch ran"}})
    plain, asked = on_node(), on_node(install_scripts=True)
    assert not (install(plain, recipe_of(plain, sdk)) / "node_modules/sdk/ran").exists()
    assert (install(asked, recipe_of(asked, sdk)) / "node_modules/sdk/ran").exists()
    assert plain.identity != asked.identity


def test_environments_share_no_file(new_npm, dep, tmp_path, recipe_of, install, imported):
    npm = new_npm()
    recipe = recipe_of(npm, pack(tmp_path, "sdk", "1.0.0", {}), "dep@1.0.0")
    lock = npm.resolve(recipe, None, NONE)
    (install(npm, recipe, lock) / "node_modules/dep/index.js").write_text("patched")
    assert imported(install(npm, recipe, lock), "dep") == "1.0.0"


def test_a_missing_dependency_shows_npms_message(new_npm, tmp_path, recipe_of):
    npm = new_npm()
    recipe = recipe_of(npm, pack(tmp_path, "sdk", "1.0.0", {}, dependencies=["nope"]))
    with pytest.raises(MeasureError, match=r"(?s)cannot resolve.*404.*nope.*whole log"):
        npm.resolve(recipe, None, NONE)


def test_a_cache_behind_a_link_with_an_odd_name(new_npm, dep, tmp_path, recipe_of, imported):
    real = tmp_path / "deep/a b#c%20é"
    real.mkdir(parents=True)
    (tmp_path / "link").symlink_to(real)
    npm = new_npm(cache=Cache(tmp_path / "link"))
    sdk = pack(tmp_path, "sdk", "1.0.0", passing_on("dep"), dependencies=["dep"])
    recipe = recipe_of(npm, sdk, siblings=[pack(tmp_path, "dep", "1.0.0", exporting("fixed"))])
    npm.install(recipe, npm.resolve(recipe, None, NONE), tmp_path / "link/environment")
    assert imported(real / "environment", "sdk") == "fixed"


def test_a_git_dependency_needs_install_scripts(npm, new_npm, on_node, tmp_path, recipe_of):
    script = {"scripts": {"prepare": f"touch {tmp_path / 'ran'} || true"}}
    repository = write_project(tmp_path / "dep", "dep", "1.0.0", {}, extra=script)
    steps = (
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    )
    subprocess.run(steps, shell=True, cwd=repository, check=True)
    sdk = pack(tmp_path, "sdk", "1.0.0", {}, dependencies=[f"dep@git+file://{repository}"])
    unconfined = new_npm(sandbox=Sandbox(is_wanted=False))  # So the script could leave its sign.
    with pytest.raises(MeasureError, match="git"):
        unconfined.resolve(recipe_of(npm, sdk), None, NONE)
    assert not (tmp_path / "ran").exists()
    allowed = on_node(repository, install_scripts=True)
    assert allowed.resolve(recipe_of(npm, sdk), None, NONE).pins == {"dep": "1.0.0"}
