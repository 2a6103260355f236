"""Which builds were measured, and the evidence for their order."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from diffcut._builds.pulls import parse_pull
from diffcut._common.words import clip, count
from diffcut._judge.results import Result
from diffcut._model.records import Build, Guard, Package, Start
from diffcut._report.document import Code, Line, join

_ALONE = "this change alone"
_STARTS: dict[Start, str] = {"merge-base": "the merge base", "last-commit": "the last commit"}
_NAME = re.compile(r"\w[^/\\]{0,80}")


def subject(result: Result) -> Line:
    """Such as "`sdk` 2.6.0 (latest) → this pull request alone". It holds no path or address."""
    package, guard, candidate = result.package, result.guard, result.candidate
    if not result.baseline and not candidate:
        builds = _briefly(result.build, package)
    elif guard.dependency:
        builds = _one_release(result, guard.dependency)
    elif guard.order == "isolated" and candidate:
        builds = (*_start(result), " → ", *_alone(candidate))
    else:
        builds = join(" → ", [_briefly(each, package) for each in (result.baseline, candidate)])
    return (Code(package.name), " ", *builds, *_latest(result))


def provenance(result: Result) -> Iterator[Line]:
    """Exactly what each build was, and why the candidate counts as the newer."""
    name = Code(result.package.name)
    sides = {"Before": result.baseline, "After": result.candidate, "Measured": result.build}
    evidence = _evidence(result.guard)
    for title, build in sides.items():
        if build:
            order = f"; {evidence}" if evidence and build is not result.baseline else ""
            yield (f"{title}: ", name, " ", *describe(build, result.package), order)
        # A file or a URL can change under its name, so the hash of what was installed is given.
        if build and build.sha256 and build.source and not build.commit:
            yield ("The SHA-256 of ", _source(build), " is ", Code(build.sha256))


def _briefly(build: Build | None, package: Package) -> Line:
    if build:
        is_a_name = build.source and (parse_pull(build.source) or _NAME.fullmatch(build.source))
        patch = build.patch and _file_name(build.patch)
        build = replace(build, source=build.source if is_a_name else None, patch=patch)
    return describe(build, package)


def _start(result: Result) -> Line:
    """The build to which a change was added. One from git would otherwise take half the line."""
    build, is_patched = result.baseline, result.candidate and result.candidate.patch
    if build is None or build.published or not build.commit or is_patched:
        return _briefly(build, result.package)
    version = clip(build.version, 80)
    if build.start:
        return (f"{version} ({_STARTS[build.start]})",)
    return (f"{version} (built from ", Code(build.commit[:7]), ")")


def _alone(candidate: Build) -> Line:
    if candidate.patch is not None:
        return ("the patch ", Code(_file_name(candidate.patch)), " alone")
    what = "this pull request alone" if parse_pull(candidate.source or "") else _ALONE
    if not candidate.commit:
        return (what,)
    edits = " with uncommitted edits" if candidate.dirty else ""
    return (f"{what} (", Code(candidate.commit[:7]), f"{edits})")


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def describe(build: Build | None, package: Package) -> Line:
    if build is None:
        return ("an unrecorded version",)
    line: Line = (clip(build.version, 80),)
    if is_latest(build, package):
        return (*line, " (latest", *_within(package), ")")
    if build.source:
        line += (" from ", _source(build))
    elif not build.published:
        line += (" (unpublished)",)
    if build.commit:
        line += (" at ", Code(build.commit[:10]))
    if build.dirty:
        line += (" with uncommitted edits",)
    if build.patch is not None:
        line += (" + ", Code(build.patch))
    return line


def _source(build: Build) -> str | Code:
    if build.source == ".":
        return "the current folder"
    return str(build.source) if build.start else Code(str(build.source))


def is_latest(build: Build | None, package: Package) -> bool:
    if build is None or not build.published or build.patch is not None or build.dirty:
        return False
    return build.version == package.latest


def latest_release(package: Package) -> Line:
    return ("latest release", *_within(package))


def _within(package: Package) -> Line:
    return (" within ", Code(package.line)) if package.line else ()


def _latest(result: Result) -> Line:
    """Names the latest release, unless one of the builds has just been called that."""
    if any(is_latest(b, result.package) for b in (result.baseline, result.candidate, result.build)):
        return ()
    if not result.package.latest:
        return ("; it has no release",)
    return ("; the ", *latest_release(result.package), f" is {result.package.latest}")


def _one_release(result: Result, name: str) -> Line:
    builds = result.baseline, result.candidate
    before, after = (_briefly(build, result.package) for build in builds)
    old, new = (
        (build and build.dependencies.get(name)) or "an unrecorded version" for build in builds
    )
    if before == after:
        return (*before, " with ", Code(name), f" {old} → {new}")
    return (*before, " with ", Code(name), f" {old} → ", *after, f" with {new}")


def _evidence(guard: Guard) -> str:
    if guard.evidence:
        return guard.evidence
    match guard.order:
        case "isolated":
            return _ALONE
        case "contains-release":
            more = f" and {count(guard.commits, 'more commit')}" if guard.commits else ""
            return f"contains the release{more}"
        case "newer-version":
            between = guard.releases_between
            return "higher version" + (f", {count(between, 'release')} between" if between else "")
        case "unproven":
            return "order unproven"
    return ""
