"""Which builds were measured, and the evidence for their order."""

from diffcut._model.result import Build, Guard, Package, Result
from diffcut._model.words import count
from diffcut._report.document import Code, Line, join, text_of
from diffcut._report.text import clip

_ALONE = "this change alone"


def subject(result: Result) -> Line:
    """Such as "`sdk` 2.6.0 (latest) → 2.6.0 + `fix.patch` (this change alone)"."""
    package, guard = result.package, result.guard
    if not result.baseline and not result.candidate:
        builds = describe(result.build, package)
    elif guard.dependency:
        builds = _one_release(result, guard.dependency)
    else:
        builds = join(
            " → ", [describe(result.baseline, package), describe(result.candidate, package)]
        )
    evidence = _evidence(guard) if result.flips is None else ""
    if evidence:
        bracketed = text_of(builds[-1]).endswith(")")
        builds += (f"; {evidence}" if bracketed else f" ({evidence})",)
    return (Code(package.name), " ", *builds, *_latest(result))


def describe(build: Build | None, package: Package) -> Line:
    if build is None:
        return ("an unrecorded version",)
    line: Line = (clip(build.version, 80),)
    if is_latest(build, package):
        return (*line, " (latest", *_within(package), ")")
    if build.source:
        line += (" from ", Code(build.source))
    elif not build.published:
        line += (" (unpublished)",)
    if build.commit:
        line += (" at ", Code(build.commit[:10]))
    if build.dirty:
        line += (" with uncommitted edits",)
    if build.patch is not None:
        line += (" + ", Code(build.patch))
    return line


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
    return ("; the ", *latest_release(result.package), f" is {result.package.latest}")


def _one_release(result: Result, name: str) -> Line:
    builds = result.baseline, result.candidate
    before, after = (describe(build, result.package) for build in builds)
    old, new = (
        (build and build.dependencies.get(name)) or "an unrecorded version" for build in builds
    )
    if before == after:
        return (*before, " with ", Code(name), f" {old} → {new}")
    return (*before, " with ", Code(name), f" {old} → ", *after, f" with {new}")


def _evidence(guard: Guard) -> str:
    if guard.order == "isolated":
        return guard.evidence or _ALONE
    if guard.evidence and _ALONE not in guard.evidence.lower():
        return guard.evidence
    match guard.order:
        case "contains-release":
            more = f" and {count(guard.commits, 'more commit')}" if guard.commits else ""
            return f"contains the release{more}"
        case "newer-version":
            between = guard.releases_between
            return "higher version" + (f", {count(between, 'release')} between" if between else "")
        case "unproven":
            return "order unproven"
    return ""
