"""Which lines differ between two builds. Nothing runs here, so each line that counts is missed."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffcut._coverage.changed_code import language_of
from diffcut._coverage.diffing import differing_lines
from diffcut._coverage.lines_run import LinesRun, coverage_of
from diffcut._coverage.package import Copy, TraceAllowance, compare_copies
from diffcut._model.records import Coverage
from support.kit import only


def figures(builds, old, new):
    return coverage_of([LinesRun(builds.changes(old, new))])


def missed(coverage):
    return {f"{'-' if m.removed else '+'}{m.path}:{n}" for m in coverage.missed for n in m.lines}


def function(builds, *values):
    python = "def run(k):\n" + "".join(f"    print({value!r})\n" for value in values)
    javascript = "".join(f"  console.log({value!r});\n" for value in values)
    return builds.either(python, f"export function run(k) {{\n{javascript}}}\n")


def test_a_modified_line_is_one_removed_and_one_added(builds):
    coverage = figures(builds, function(builds, 1, 2, 3), function(builds, 0, 1, 3, 4))
    assert missed(coverage) == {f"-{builds.main}:3", f"+{builds.main}:2", f"+{builds.main}:5"}
    assert (coverage.changed, coverage.functions) == (3, ("run",))


def test_a_version_stamp_is_no_difference(builds):
    def stamped(version, commit, value=1):
        python = {
            "toy/_version.py": f"__version__ = version = '{version}'\n"
            f"__version_tuple__ = version_tuple = (1, 0, '{commit}')\n"
            f"__commit_id__ = commit_id = 'g{commit}'\n",
        }
        javascript = {
            f"dist/src-{commit}.mjs": f'export const agent = "toy/{version}";',
            "dist/index.mjs": f'export * from "./src-{commit}.mjs";',
        }
        files = {**builds.either(python, javascript), builds.main: function(builds, value)}
        return builds.install(files, version)

    old = stamped("1.0.1", "AbC123xy")
    assert builds.changes(old, stamped("1.0.2", "Zz9_8-aB")).is_empty
    coverage = figures(builds, old, stamped("1.0.2", "Zz9_8-aB", value=2))
    assert (coverage.changed, coverage.on_import, coverage.other_files) == (2, 0, ())


def test_a_number_that_looks_like_the_version_is_a_difference(builds):
    old, new = ({builds.main: function(builds, value)} for value in (1.5, 2.5))
    assert figures(builds, builds.install(old, "1.5"), builds.install(new, "2.5")).changed == 2


def test_a_renamed_file_counts_only_for_its_edits(builds):
    before, after = (f"toy/{name}{builds.either('.py', '.js')}" for name in ("old", "new"))
    old = {before: function(builds, *range(9))}
    assert figures(builds, old, {after: old[before]}) == Coverage(other_files=(after,))
    assert missed(figures(builds, old, {after: function(builds, *range(10))})) == {f"+{after}:11"}


def test_files_without_lines_are_sorted_by_whether_they_may_matter(builds):
    inert = ["README.md", builds.either("toy/a.pyi", "a.d.ts")]
    unknown = [
        "toy/data.json",
        *builds.either(["toy/a.so", "toy/b.py"], ["toy/a.node", "toy/b.js"]),
    ]
    old, new = (dict.fromkeys([*inert, *unknown], text) for text in ("(1", "(2"))
    coverage = figures(builds, old, new)
    assert coverage.other_files == tuple(inert)
    assert {each.path for each in coverage.untold} == set(unknown)


def test_a_comment_is_nothing_but_a_moved_keyword_is_something(builds):
    text = builds.either(
        "def run(k):\n  try:\n    a()\n  except E:\n    b()\n  else:\n    c()\n",
        "function run(k) {\n  if (k) {\n    a();\n  } else {\n    b();\n  }\n}\n",
    )
    commented = builds.either('"""Text."""\n# Text.\n', "// Text.\n") + text
    assert figures(builds, text, commented) == Coverage(other_files=(builds.main,))
    moved = text.replace(*builds.either(("else", "finally"), ("} else {", "")))
    assert [each.path for each in figures(builds, text, moved).untold] == [builds.main]


def test_a_dependency_is_named_and_a_line_counts_once_over_probes(builds):
    path = builds.either("parser/a.py", "a.js")
    parsers = [("parser", f"{n}.0.0", {path: function(builds, n)}) for n in (1, 2)]
    through_toy = builds.changes(*(builds.install({builds.main: ""}, others=[p]) for p in parsers))
    direct = builds.changes(*(builds.install(files, v, name=name) for name, v, files in parsers))
    shown = builds.either("parser/a.py", "parser/a.js")
    assert missed(coverage_of([LinesRun(through_toy)])) == {f"-{shown}:2", f"+{shown}:2"}
    added = frozenset(line for line in direct.packages[0].lines if not line.removed)
    both = coverage_of([LinesRun(through_toy), LinesRun(direct, ran=added)])
    assert (both.changed, both.ran, missed(both)) == (2, 1, {f"-{shown}:2"})


@only("npm")
def test_chunks_with_like_names_are_twins_only_if_they_change_alike(builds):
    values = {"chunk-AAAAAAAA.js": "one", "chunk-BBBBBBBB.cjs": "one", "chunk-CCCCCCCC.js": "a b c"}
    old = dict.fromkeys(values, function(builds))
    coverage = figures(builds, old, {path: function(builds, it) for path, it in values.items()})
    assert missed(coverage) == {"+chunk-AAAAAAAA.js:2", "+chunk-CCCCCCCC.js:2"}


@only("npm")
def test_a_changed_entry_point_is_a_difference(builds):
    old, new = (builds.install({"a.js": "", "b.js": ""}) for _ in range(2))
    manifest = new.folder / "node_modules/toy/package.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "main": "b.js"}))
    assert [each.path for each in figures(builds, old, new).untold] == ["package.json"]


@only("pypi")
def test_builds_far_apart_are_compared_in_part_and_that_is_said(builds):
    copies = []
    for value in "12":
        (root := builds.kit.folder / value).mkdir()
        for name in "abc":
            (root / f"{name}.py").write_text(function(builds, value))
        copies.append(Copy("toy", "1", root, {f"{name}.py": value for name in "abc"}))
    found = compare_copies(
        language_of(builds.ecosystem.interpreter({})), *copies, ("1", "1"), TraceAllowance(files=2)
    )
    assert ({line.path for line in found.lines}, len(found.untold)) == ({"a.py", "b.py"}, 1)


@pytest.fixture(scope="module", params=["git", "no git"])
def differ(request):
    def differ(*pairs):
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "no git":
                patch.setenv("PATH", "/nowhere")
            return [*differing_lines([("\n".join(old), "\n".join(new)) for old, new in pairs])]

    return differ


LINES = ["a", "b", "\0", "\r", "\ud800", "@@ -1 +1 @@", "diff --git a/old/0 b/new/0"]


@settings(max_examples=30, deadline=None)
@given(*[st.lists(st.sampled_from(LINES), min_size=1, max_size=12)] * 2)
def test_what_a_diff_keeps_is_the_same_on_both_sides(differ, old, new):
    pairs = [
        [[f"{line}{n % 50}" for n in range(times) for line in side] for side in (old, new)]
        for times in (1, 150)
    ]
    for (old, new), (removed, added) in zip(pairs, differ(*pairs), strict=True):
        kept = [line for number, line in enumerate(old, 1) if number not in removed]
        assert kept == [line for number, line in enumerate(new, 1) if number not in added]


def test_a_long_file_differs_only_where_it_was_edited(differ):
    old = [line for n in range(10_000) for line in (f"call({n % 5000})", "}", "")]
    new = ["first", *old[:15_000], "middle", *old[15_001:], "last"]
    assert differ((old, old), (old, new)) == [(set(), set()), ({15_001}, {1, 15_002, 30_002})]


@pytest.mark.parametrize(("edited", "is_untold"), [("toy/a.py", False), ("toy/fast.c", True)])
def test_a_compiled_file_counts_only_if_more_than_scripts_were_edited(builds, edited, is_untold):
    compiled = builds.either("toy/fast.cpython-311.so", "build/fast.node")
    old, new = ({builds.main: function(builds, n), compiled: f"build {n}"} for n in (1, 2))
    coverage = coverage_of([LinesRun(builds.changes(old, new, [edited]))])
    assert [each.path for each in coverage.untold] == [compiled] * is_untold
    assert (coverage.changed, coverage.ran) == (2, 0)


def test_tests_that_a_package_ships_are_no_lines_to_reach(builds):
    tests = builds.either(["toy/tests/test_a.py", "toy/a_test.py"], ["test/a.js", "a.test.js"])
    old, new = (dict.fromkeys([builds.main, *tests], function(builds, n)) for n in (1, 2))
    coverage = figures(builds, old, new)
    assert missed(coverage) == {f"-{builds.main}:2", f"+{builds.main}:2"}
