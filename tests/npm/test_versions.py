import itertools
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffcut._builds.npm.runtimes import npm_of
from diffcut._builds.npm.versions import SCHEME, is_range, satisfies, split_spec
from diffcut._common.errors import UsageError

ASCENDING = """
    0.9.0 1.0.0-0 1.0.0-1 1.0.0-10 1.0.0-1a 1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-next.3
    1.0.0-next.11 1.0.0 1.0.1 1.2.0 1.10.0 2.0.0
""".split()  # noqa: SIM905
RANGES = [
    *("*", "", "x", "22", "22.x", "22.x.x", "22.*", "v22", "=22.13.0", "22.13", "20 || 22 || >=24"),
    *(">=18", ">= 18", ">=v18.0.0", ">=22.13.0", ">= 0.8", ">20", ">20.19", ">=18.x", ">=16.0"),
    *("<22", "<=22", "<=22.13", ">=18 <23", ">= 18.0.0 < 23", "18 - 22", "18.17.0 - 22.13"),
    *("^20.19.0 || >=22.12.0", "^18.17.0||^20.3.0||>=21", "~22.13", "~ 22", "~>22.13.0", "^ 22"),
    *("^0.10", "^0", "6.* || 8.* || >= 10.*", ">=22.0.0-0", "^22.0.0-rc.1", " >=20 ", "20 ||"),
    *("node >= 20", "latest", ">=18, <23", ">=20 && <23", "lts/*", ">=", "22.13.0.1"),
]
NODES = [
    *("0.10.48", "8.17.0", "18.0.0", "18.20.5", "20.0.0", "20.19.0", "20.20.2", "21.7.3"),
    *("22.0.0", "22.12.0", "22.13.0", "22.13.9", "22.22.3", "23.0.0", "24.16.0", "26.10.0"),
]


def test_every_pair_is_in_semver_order():
    for lower, higher in itertools.combinations(ASCENDING, 2):
        assert SCHEME.compare(lower, higher) < 0 < SCHEME.compare(higher, lower), (lower, higher)


def test_a_build_suffix_is_no_evidence_of_order():
    assert SCHEME.compare("2.0.0+abc", "2.0.0") == 0
    assert not SCHEME.identical("2.0.0+abc", "2.0.0")
    assert SCHEME.identical("v2.0.0", "2.0.0")


def test_ranges_mean_what_they_mean_to_npm(npm):
    node = npm.interpreter({})
    code = """
        const semver = require("module").createRequire(process.argv[1])("semver");
        const [ranges, versions] = JSON.parse(process.argv[2]);
        const fitting = (range) => versions.filter((version) => semver.satisfies(version, range));
        JSON.stringify(ranges.map((range) => semver.validRange(range) && fitting(range)))
    """
    argv = [node.executable, "-p", code, npm_of(node), json.dumps([RANGES, NODES])]
    theirs = dict(zip(RANGES, json.loads(subprocess.check_output(argv)), strict=True))
    ours = {r: [v for v in NODES if satisfies(v, r)] if is_range(r) else None for r in RANGES}
    assert ours == theirs


@pytest.mark.parametrize(
    ("version", "inside"),
    [("1.9.0", True), ("1.5.0-next.1", True), ("2.0.0-next.1", False), ("2.0.0", False)],
)
def test_a_preview_belongs_to_the_line_of_its_release(version, inside):
    assert SCHEME.within(version, "<2") is inside


def test_a_line_must_be_a_range():
    with pytest.raises(UsageError, match="not a range"):
        SCHEME.within("1.0.0", "~=1.0, !=1.1")


def test_placeholders():
    assert all(map(SCHEME.is_placeholder, ["0.0.0", "0.0.0-preview-1a2b", "0.0.1-dev.1"]))
    assert not any(map(SCHEME.is_placeholder, ["0.0.1", "0.0.40", "0.1.0-next.1", "1.0.0"]))


@pytest.mark.parametrize("text", ["1.0", "1.0.0.0", "01.0.0", "1.0.0rc1", "latest", "1.0.0\n", ""])
def test_not_versions(text):
    assert not SCHEME.is_version(text)


@pytest.mark.parametrize(
    ("spec", "parts"),
    [
        ("zod", ("zod", "*")),
        ("zod@^4", ("zod", "^4")),
        ("zod@next", ("zod", "next")),
        ("zod@=4.0.0", ("zod", "4.0.0")),
        ("@scope/x@1.2.3", ("@scope/x", "1.2.3")),
        ("JSONStream@>=1 <2", ("JSONStream", ">=1 <2")),
    ],
)
def test_specs(spec, parts):
    assert split_spec(spec) == parts


@pytest.mark.parametrize("spec", ["", "zod==4", "--global", "../x", "a/b", "x@file:y", "x@y.tgz"])
def test_not_specs(spec):
    with pytest.raises(UsageError, match="not a package"):
        SCHEME.named_by(spec)


@given(st.text("0123.x*^~<>=|- +v@a", max_size=14))
def test_any_text_gives_an_answer_or_a_usage_error(text):
    try:
        assert SCHEME.within("1.2.3", text) in (True, False)
    except UsageError:
        assert not is_range(text)
