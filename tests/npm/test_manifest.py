import json

import pytest

from diffcut._builds.npm.manifest import parse_manifest
from diffcut._builds.npm.tools import detect
from diffcut._common.errors import UsageError
from support.npm_registry import pack


@pytest.mark.parametrize("spec", ["workspace:*", "catalog:"])
def test_a_tarball_with_workspace_specs(npm, tmp_path, spec):
    with pytest.raises(UsageError, match=r"(?s)depends on core as.*pnpm pack"):
        npm.read_archive(pack(tmp_path, "sdk", "1.0.0", {}, dependencies=[f"core@{spec}"]))
    harmless = pack(tmp_path, "sdk", "1.0.0", {}, extra={"devDependencies": {"core": spec}})
    assert npm.read_archive(harmless).version == "1.0.0"


@pytest.mark.parametrize("text", ["[]", "{", '{"name": "sdk"}', '{"name": 1, "version": "1.0.0"}'])
def test_a_tarball_with_no_usable_manifest(npm, tmp_path, text):
    with pytest.raises(UsageError, match=r"package\.json"):
        npm.read_archive(pack(tmp_path, "sdk", "1.0.0", {"package.json": text}))


def test_files_that_are_no_tarballs(npm, tmp_path):
    whole = pack(tmp_path, "sdk", "1.0.0", {"index.js": str(list(range(9999)))}).read_bytes()
    for data in (b"", b"<html>", whole[: len(whole) // 2]):
        (tmp_path / "bad.tgz").write_bytes(data)
        with pytest.raises(UsageError, match="Cannot read"):
            npm.read_archive(tmp_path / "bad.tgz")
    with pytest.raises(UsageError, match="No such file"):
        npm.read_archive(tmp_path / "absent.tgz")


@pytest.mark.parametrize(
    ("exports", "files"),
    [
        ("./a.js", ("a.js",)),
        ({"types": "./a.d.ts", "require": "./a.cjs", "import": "./a.mjs"}, ("a.mjs",)),
        ({".": {"source": "./a.ts", "node": {"default": "./a.js"}}, "./b": "./b.js"}, ("a.js",)),
        ({"./package.json": "./package.json", "./*": "./*.js", "./b": ["./b.js"]}, ("b.js",)),
    ],
)
def test_entry_points_follow_exports(exports, files):
    text = json.dumps({"main": "unused.js", "exports": exports})
    assert parse_manifest(text.encode()).entry_points == files


@pytest.mark.parametrize(
    ("declared", "pinned", "expected"),
    [
        ({"name": "pnpm", "version": "^11.1.0", "onFail": "download"}, None, ("pnpm", "^11.1.0")),
        ({"name": "pnpm", "version": "11.1.0+sha512.ab"}, None, ("pnpm", "11.1.0")),
        ({"name": "pnpm", "version": "^11"}, "pnpm@11.2.0", ("pnpm", "11.2.0")),
        ({"name": "pnpm", "version": "^11"}, "pnpm@10.2.0", ("pnpm", "^11")),
        ([{"name": "bun"}, {"name": "yarn", "version": "^1.22"}], None, ("yarn", "^1.22")),
        ({"name": "pnpm"}, None, ("pnpm", "^8")),
    ],
)
def test_dev_engines_names_the_package_manager(tmp_path, declared, pinned, expected):
    fields = {"devEngines": {"packageManager": declared}, "packageManager": pinned}
    (tmp_path / "package.json").write_text(json.dumps(fields))
    (tmp_path / "pnpm-lock.yaml").write_text("lockfileVersion: '6.0'")
    tool, version = detect(tmp_path)
    assert (tool.package, version) == expected
