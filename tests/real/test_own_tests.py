"""A change's own tests under the real vitest, jest and mocha."""

import json

import pytest

import diffcut
from support.kit import Kit
from support.repo import Repo

pytestmark = pytest.mark.real

TESTS = """\
const assert = require("node:assert");
const { half } = require("../half.cjs");

describe("half", () => {
  it("keeps a (rest)", () => assert.equal(half(3), 1.5));
  it("takes an even number", () => assert.equal(half(4), 2));
  it("rounds on request", () => assert.equal(half(3, { roundUp: true }), 2));
  it("has its settings", () => assert.equal(process.env.KIND, "test mode"));
  it.skip("is left for later", () => {});
});
"""


@pytest.mark.parametrize(
    ("runner", "version", "words", "files"),
    [
        (
            "vitest",
            "3.2.4",
            "--config own.mjs",
            {"own.mjs": "export default {test:{globals:true}}"},
        ),
        ("jest", "29.7.0", "--coverage tests", {}),
        ("mocha", "11.7.1", "--reporter dot 'tests/*.js'", {}),
    ],
)
def test_each_runner_tells_a_fix_from_a_new_option(tmp_path, runner, version, words, files):
    repo = Repo(Kit("npm", None, tmp_path))
    manifest = {
        "name": "toy",
        "version": "1.0.0",
        "scripts": {"test": f"lint && KIND='test mode' {runner} {words}"},
        "devDependencies": {runner: version},
    }
    half = "exports.half = (n, options) => %s;\n"
    write = repo.kit.support.write_files
    write(repo.folder, {"package.json": json.dumps(manifest), "half.cjs": half % "n >> 1", **files})
    repo.commit("Add half")
    repo.git("checkout", "-qb", "fix")
    fixed = half % "(options?.roundUp ? Math.ceil(n / 2) : n / 2)"
    write(repo.folder, {"half.cjs": fixed, "tests/half.test.js": TESTS})

    tests = diffcut.verify(repo.folder).tests
    assert (tests.runner, tests.skipped) == (runner, 1)
    assert {each.id.removeprefix("tests/half.test.js::"): each.change for each in tests.cases} == {
        "half > keeps a (rest)": "now-passes",
        "half > takes an even number": "always-passes",
        "half > rounds on request": "needs-new-code",
        "half > has its settings": "always-passes",
    }
