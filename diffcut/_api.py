"""The public functions. Each imports its job when called, so that `diffcut report` starts fast."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from diffcut._commands.publishable import publishable
from diffcut._common.errors import UsageError
from diffcut._judge.results import ProjectSweep, Result, Results, Saved, Verification
from diffcut._results import saved

if TYPE_CHECKING:
    from diffcut._commands.check import Checked
    from diffcut._commands.project import ProjectFile

Format = Literal["terminal", "markdown", "json", "html"]


@publishable
def verify(
    source: str | Path | None = None,
    *,
    probes: str | Path | Sequence[str | Path] = (),
    baseline: str | Path | None = None,
    **options: Any,
) -> Verification:
    """Find out what a change does: by default, the change in the current folder or in `patch`.

    The options are those of `diffcut verify`, with underscores. Look at the result's `outcome`.
    """
    from diffcut._commands import verify as job

    named = [probes] if isinstance(probes, str | Path) else list(probes or ())
    old, new = (None if each is None else _source(each) for each in (baseline, source))
    return job.verify(new, named, old, options)


@publishable
def compare(
    probe: str | Path,
    *,
    candidate: str | Path | None = None,
    baseline: str | Path = "latest",
    **options: Any,
) -> Result:
    """Replay the probe's streams through both builds, and say per cut what changed.

    The options are those of `diffcut compare`, with underscores. A regression is a result, not an
    error: look at `result.exit_code` or `result.rows`.
    """
    from diffcut._commands import compare as job

    new = None if candidate is None else _source(candidate)
    return job.compare(probe, _source(baseline), new, options)


@overload
def sweep(probe: str | Path, *, build: str | Path | None = None, **options: Any) -> Result: ...
@overload
def sweep(
    probe: None = None, *, build: str | Path | None = None, **options: Any
) -> ProjectSweep: ...
@publishable
def sweep(
    probe: str | Path | None = None, *, build: str | Path | None = None, **options: Any
) -> Result | ProjectSweep:
    """Measure one build alone, by default the latest release.

    With no probe it runs all of the project's, on the current folder if that holds their package.
    """
    from diffcut._commands import sweep as job

    project, source = _project(), None if build is None else _source(build)
    chosen = project.options(options, "sweep")
    if probe is None:
        return job.sweep_project(source, chosen, project)
    return job.sweep(probe, source, chosen, project)


@publishable
def bisect(probe: str | Path, *, first: str, last: str = "latest", **options: Any) -> Result:
    """Find the releases from `first` to `last` at which behaviour changes."""
    from diffcut._commands import bisect as job

    return job.bisect(probe, first, last, _project().options(options, "bisect"))


def check(package: str, version: str | None = None, **options: Any) -> "Checked":
    """Raise GuardError if a version of `pypi:NAME` or `npm:NAME`, or the one here, is stale."""
    from diffcut._commands import check as job

    # This function takes the options of any command, and ignores those that it has no use for.
    return job.check(package, version, _project().options(options, "check", takes_any=True))


def load(*paths: str | Path) -> Saved:
    """Open a result file, or merge all the shards of one run."""
    results = saved.load([Path(path) for path in paths])
    if len(results) != 1:
        raise UsageError(
            f"These files hold {len(results)} results, not one.",
            "Load one file at a time, or all the shards of one run.",
        )
    return results[0]


def save(result: Saved, path: str | Path) -> None:
    """Write a result file, atomically."""
    saved.save(result, Path(path))


def render(
    result: Saved | Sequence[Saved],
    format: Format = "terminal",
    *,
    colour: bool = False,
    width: int = 100,
) -> str:
    """Return a report as text. Several sweeps of the same stream are set side by side."""
    results = [result] if isinstance(result, Result | Results) else [*result]
    if format == "terminal":
        from diffcut._report.formats.terminal import terminal

        return terminal(results, colour=colour, width=width)
    if format == "markdown":
        from diffcut._report.formats.markdown import markdown

        return markdown(results)
    if format == "html":
        from diffcut._report.formats.html import html

        return html(results)
    if format == "json":
        from diffcut._results.resultfile import encode

        texts = [b"".join(encode(each)).decode() for each in results]
        return texts[0] if len(texts) == 1 else f"[{','.join(texts)}]\n"
    raise UsageError(f"There is no format '{format}'.", "Use terminal, markdown, json or html.")


def _project() -> "ProjectFile":
    from diffcut._commands.project import ProjectFile

    return ProjectFile.read()


def _source(source: str | Path) -> str:
    """A Path is a path even if it is spelled like a version."""
    return str(source.absolute()) if isinstance(source, Path) else source
