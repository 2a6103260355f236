"""A built file's lines are named as in its source, wherever a map allows."""

import base64
import json
import re
import string
from unittest.mock import ANY

import pytest

from diffcut._coverage.lines_run import LinesRun, coverage_of
from diffcut._model.records import Missed
from support.kit import only

pytestmark = only("npm")

DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
SOURCE = """\
// Grüße 😀
type Count = {type};
export function run(count: Count) {{
  const label = "😀";
  if (count > 9) {{
    return {rare};
  }}
  return {usual};
}}
"""
OLD = SOURCE.format(type="number", rare=1, usual=2)
NEW = SOURCE.format(type="bigint", rare=3, usual=4)


def digits(number):
    rest, text = abs(number) << 1 | (number < 0), ""
    while rest > 31:
        rest, text = rest >> 5, text + DIGITS[rest & 31 | 32]
    return text + DIGITS[rest]


def build(source, *, rename="count", joint="\n"):
    """A compiler just for SOURCE. It gives the code, and a mapping for each token."""
    code, mappings, last = "", "", (0, 0, 0)
    for number, line in [*enumerate(source.split("\n"))][2:]:
        for token in re.finditer(r': Count|"😀"|\w+|\S', line):
            if token[0] != ": Count":
                now = len(code.rpartition("\n")[2].encode("utf-16-le")) // 2, number, token.start()
                steps = now[0] - last[0], 0, now[1] - last[1], now[2] - last[2]
                mappings, last = mappings + "".join(map(digits, steps)) + ",", now
                code += token[0].replace("count", rename) + " "
        if joint:
            code, mappings, last = code + joint, mappings[:-1] + ";", (0, *last[1:])
    return code, mappings.rstrip(",")


def shipped(source, how="content", name="index.js", path="src/run.ts", **options):
    code, mappings = build(source, **options)
    document = {"version": 3, "sources": [path], "mappings": mappings}
    document |= {"sourcesContent": [source]} if how in ("content", "inline") else {}
    text, link = json.dumps(document), f"{code}\n//# sourceMappingURL="
    if how == "inline":
        return {
            name: f"{link}data:application/json;base64,{base64.b64encode(text.encode()).decode()}"
        }
    forms = {
        "block": f"{code}\n/*# sourceMappingURL={name}.map */\n",
        "query": f"{link}{name}.map?v=1",
    }
    files = {name: forms.get(how, f"{link}{name}.map"), f"{name}.map": text}
    if how == "index":
        first = {
            "offset": {"line": 0, "column": 0},
            "map": {"sources": ["a.ts"], "mappings": "AAAA"},
        }
        sections = [first, {"offset": {"line": 1, "column": 0}, "map": document}]
        files = {name: f"void 0;\n{files[name]}", f"{name}.map": json.dumps({"sections": sections})}
    return files | ({path: source} if how == "beside" else {})


def both_sides(path, *lines):
    return Missed(path, lines, texts=ANY), Missed(path, lines, removed=True, texts=ANY)


@pytest.mark.parametrize(
    "how", ["content", "inline", "beside", "no source", "block", "query", "index"]
)
def test_the_lines_of_the_source_are_named(builds, how):
    coverage = coverage_of([LinesRun(builds.changes(shipped(OLD, how), shipped(NEW, how)))])
    assert (coverage.missed, coverage.functions) == (both_sides("src/run.ts", 6, 8), ("run",))
    assert "src/run.ts" not in coverage.other_files


def test_a_minified_bundle_is_traced_and_its_twin_counts_once(builds):
    def files(source, rename):
        twin = shipped(source, name="other.mjs")
        return twin | shipped(source, rename=rename, joint="")

    coverage = coverage_of([builds.reach(files(OLD, "a"), files(NEW, "b"))])
    assert (coverage.changed, coverage.ran) == (4, 2)
    assert coverage.missed == both_sides("src/run.ts", 6)


def test_a_minified_bundle_without_a_map_is_untold(builds):
    old, new = (f"export function run(a){{{'a++;' * 20}return {n}}}" for n in (1, 2))
    coverage = coverage_of([LinesRun(builds.changes(old, new))])
    assert coverage.changed == 0
    assert ["minified" in each.reason for each in coverage.untold] == [True]


@pytest.mark.parametrize("patched", [["index.js"], []])
def test_a_map_is_not_believed_once_its_file_has_been_edited(builds, patched):
    old = shipped(OLD)
    new = old | {"index.js": old["index.js"].replace("return 2", "return 5")}
    coverage = coverage_of([LinesRun(builds.changes(old, builds.install(new, patched=patched)))])
    assert coverage.missed == (both_sides("index.js", 6) if patched else ())
    assert [each.path for each in coverage.untold] == ([] if patched else ["index.js"])


@pytest.mark.parametrize(
    "path", ["/home/me/toy/src/run.ts", "webpack://toy/./src/run.ts", "../../src/run.ts"]
)
def test_no_folder_of_the_building_machine_is_named(builds, path):
    changes = builds.changes(shipped(OLD, path=path), shipped(NEW, path=path))
    assert {each.path for each in coverage_of([LinesRun(changes)]).missed} == {"src/run.ts"}
