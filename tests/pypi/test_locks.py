from dataclasses import replace
from datetime import UTC, datetime

import pytest

from diffcut._builds.ecosystem import Recipe
from diffcut._common.errors import MeasureError
from diffcut._system.cache import Cache
from support.pypi_registry import pack, pack_sdist
from support.pypi_steps import install, output_of, recipe_for, resolve, versions_in

IN_2021 = datetime(2021, 1, 1, tzinfo=UTC)


@pytest.fixture
def pypi(open_pypi, registry, installer):
    return open_pypi(registry.url, installer=installer)


def publish_dependencies(registry, version, published=None):
    for name in ("a", "b", "c"):
        needs = [f"b>={version}"] if name == "a" else []
        registry.publish(name, version, {f"{name}.py": ""}, dependencies=needs, published=published)


def test_extras_pins_and_sdists_among_the_dependencies(pypi, registry, tmp_path):
    needs = ["a", "fast; extra == 'fast'", "unused; extra == 'other'", "no; os_name == 'nt'"]
    registry.publish("sdk", "1.0", {"sdk.py": "import a, fast; print(1)"}, dependencies=needs)
    registry.publish("sdk", "2.0", {})
    registry.upload("fast", pack_sdist(tmp_path, "fast", "1.0", {"fast.py": ""}))
    publish_dependencies(registry, "1.0")
    publish_dependencies(registry, "2.0")
    recipe = recipe_for(pypi, "sdk", "1.0", "SDK[fast]", "a<2")
    lock = resolve(pypi, recipe)
    assert lock.pins == {"a": "1.0", "b": "2.0", "fast": "1.0"}
    folder = install(pypi, recipe, tmp_path, lock)
    assert versions_in(pypi, folder) == {"sdk": "1.0", **lock.pins}
    assert output_of(folder, "import sdk") == "1"


def test_preferences_move_only_what_must_move(pypi, registry):
    registry.publish("sdk", "1.0", {}, dependencies=["a", "c"])
    registry.publish("sdk", "2.0", {}, dependencies=["a>=2", "c"])
    publish_dependencies(registry, "1.0")
    old, new = (recipe_for(pypi, "sdk", version) for version in ("1.0", "2.0"))
    baseline = resolve(pypi, old)
    # The installer's cache now holds pages that the index said were good for ten minutes.
    publish_dependencies(registry, "2.0")
    assert resolve(pypi, new, baseline).pins == {"a": "2.0", "b": "2.0", "c": "1.0"}
    assert resolve(pypi, old, baseline, free=["c"]).pins == {"a": "1.0", "b": "1.0", "c": "2.0"}


def test_as_of_holds_dependencies_but_not_the_package(pypi, registry):
    registry.publish("sdk", "1.0", {}, dependencies=["c"], published="2025-01-01")
    publish_dependencies(registry, "1.0", "2020-01-01")
    publish_dependencies(registry, "2.0", "2022-01-01")
    today = resolve(pypi, recipe_for(pypi, "sdk", "1.0"))
    assert today.pins == {"c": "2.0"}
    assert resolve(pypi, recipe_for(pypi, "sdk", "1.0", as_of=IN_2021), today).pins == {"c": "1.0"}


def test_as_of_on_an_index_without_dates(pypi, registry):
    registry.html_only = True
    registry.publish("sdk", "1.0", {}, dependencies=["c"])
    publish_dependencies(registry, "1.0")
    with pytest.raises(MeasureError, match="the index gives no dates"):
        resolve(pypi, recipe_for(pypi, "sdk", "1.0", as_of=IN_2021))


def test_as_of_leaves_folders_out(open_pypi, registry, monkeypatch, tmp_path, installer):
    registry.publish("sdk", "1.0", {}, dependencies=["c"])
    publish_dependencies(registry, "1.0", "2020-01-01")
    monkeypatch.setenv("PIP_INDEX_URL", registry.url)
    monkeypatch.setenv("PIP_FIND_LINKS", str(pack(tmp_path / "wheels", "c", "2.0", {}).parent))
    pypi = open_pypi(installer=installer)
    assert resolve(pypi, recipe_for(pypi, "sdk", "1.0", as_of=IN_2021)).pins == {"c": "1.0"}


def test_a_conflict_is_an_error_and_never_another_version(pypi, registry):
    registry.publish("sdk", "1.0", {})
    registry.publish("sdk", "2.0", {})
    with pytest.raises(MeasureError, match=r"Cannot resolve the dependencies of sdk 2\.0") as error:
        resolve(pypi, recipe_for(pypi, "sdk", "2.0", "sdk<2"))
    assert "The whole log is in" in error.value.hint


def test_siblings_replace_published_copies_whatever_their_version(pypi, registry, tmp_path):
    registry.publish("core", "1.0", {"core.py": "print('published')"})
    registry.publish("plugin", "1.0", {}, dependencies=["core"])
    publish_dependencies(registry, "1.0")
    needs = ["core[more]>=1.0", "plugin", "optional; extra == 'x'"]
    wheels = [
        pack(tmp_path, "sdk", "1.0", {}, dependencies=needs),
        pack(
            tmp_path,
            "core",
            "0.0.1.dev1+abc",
            {"core.py": "print('fixed')"},
            dependencies=["c; extra == 'more'"],
        ),
        pack(tmp_path, "optional", "1.0", {}),
    ]
    package, *siblings = map(pypi.read_archive, wheels)
    recipe = Recipe(pypi.interpreter({}), package, tuple(siblings))
    folder = install(pypi, recipe, tmp_path)
    assert output_of(folder, "import core") == "fixed"
    assert versions_in(pypi, folder).keys() == {"sdk", "core", "plugin", "c"}
    assert "optional" in resolve(pypi, replace(recipe, requirements=("sdk[x]",))).text.split()


def test_a_lock_serves_a_later_run_whose_files_lie_elsewhere(open_pypi, registry, tmp_path):
    registry.publish("sdk", "1.0", {}, dependencies=["c"])
    publish_dependencies(registry, "1.0")
    first = open_pypi(registry.url)
    recipe = recipe_for(first, "sdk", "1.0")
    lock = resolve(first, recipe)
    recipe.package.path.unlink()
    publish_dependencies(registry, "2.0")
    later = open_pypi(registry.url, cache=Cache(tmp_path / "later"))
    folder = install(later, recipe_for(later, "sdk", "1.0"), tmp_path, lock)
    assert versions_in(later, folder) == {"sdk": "1.0", "c": "1.0"}


def test_an_edit_in_one_environment_reaches_no_other(open_pypi, registry, tmp_path):
    registry.publish("sdk", "1.0", {"sdk.py": "print('original')"})
    pypi = open_pypi(registry.url)
    recipe = recipe_for(pypi, "sdk", "1.0")
    edited, earlier = (install(pypi, recipe, tmp_path) for _ in range(2))
    (pypi.read_back(edited)[0].root / "sdk.py").write_text("print('edited')")
    later = install(pypi, recipe, tmp_path)
    outputs = [output_of(folder, "import sdk") for folder in (edited, earlier, later)]
    assert outputs == ["edited", "original", "original"]


def test_a_failed_install(pypi, tmp_path):
    wheel = pypi.read_archive(pack(tmp_path, "sdk", "1.0", {}, tag="cp27-cp27m-win32"))
    with pytest.raises(MeasureError, match=r"Cannot (resolve|install).* sdk 1\.0"):
        install(pypi, Recipe(pypi.interpreter({}), wheel), tmp_path)


@pytest.mark.real
def test_a_real_release_as_of_its_day(open_pypi, shared_cache_dir, tmp_path, installer):
    pypi = open_pypi(installer=installer, cache=Cache(shared_cache_dir))
    as_of = datetime(2024, 3, 1, tzinfo=UTC)
    folder = install(pypi, recipe_for(pypi, "httpx-sse", "0.4.0", "httpx", as_of=as_of), tmp_path)
    assert output_of(folder, "import httpx, httpx_sse; print(httpx.__version__)") == "0.27.0"
