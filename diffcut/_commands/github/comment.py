"""`diffcut comment`: one comment for a verification or for a probe, from saved results alone."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from diffcut._builds.pulls import Pull, parse_pull
from diffcut._commands.github.target import COMMIT, require_same_pull, require_same_repository
from diffcut._commands.github.tokens import find_access
from diffcut._common.errors import MeasureError, UsageError
from diffcut._common.redact import redact
from diffcut._judge.results import ProjectSweep, Saved, Verification
from diffcut._report.formats.markdown import markdown
from diffcut._results.saved import load
from diffcut._system.files import digest

_MOST_COMMENTS = 20
_SUMMARY_BYTES = 1024 * 1024
_GRANT = (
    "Use a token that may write to pull requests. In a workflow that is `permissions: "
    "pull-requests: write`, and for a fork's pull request a `workflow_run` workflow."
)


def comment(
    paths: Sequence[Path],
    pr: str,
    *,
    dry_run: bool,
    say: Callable[[str], None],
    sleep: Callable[[float], None] = time.sleep,
) -> str:
    """Post or update the comments and return their URLs, a line each. A dry run returns bodies."""
    pull = parse_pull(pr)
    if pull is None:
        raise UsageError(
            f"--pr {redact(pr)!r} does not name a pull request.",
            "Give OWNER/REPO#N or the pull request's URL.",
        )
    results = load(paths)
    bodies = _bodies(results)
    for result in results:
        require_same_pull(result, pull)
    if dry_run:
        return "\n".join(bodies.values())
    return "".join(f"{url}\n" for url in _post(results, bodies, pull, say, sleep))


def _bodies(results: Sequence[Saved]) -> dict[str, str]:
    """Each comment's text, by its marker."""
    if len(results) > _MOST_COMMENTS:
        raise UsageError(
            f"The files hold {len(results)} results, and one command posts at most "
            f"{_MOST_COMMENTS} comments.",
            "Give fewer files at a time.",
        )
    bodies = {}
    for result in results:
        if (marker := _marker(result)) in bodies:
            if isinstance(result, Verification):
                raise UsageError(
                    "Two files are from `diffcut verify`, and a pull request has one such comment.",
                    "Verify the change in one run, with all its probes.",
                )
            if isinstance(result, ProjectSweep):
                raise UsageError(
                    "Two files are sweeps of a project, and a pull request has one such comment.",
                    "Give one of them.",
                )
            raise UsageError(
                f"Two results are of the probe {result.probe.name!r}, which has one comment.",
                "Give one result for each probe.",
            )
        bodies[marker] = f"{marker}\n\n{markdown([result])}"
        if isinstance(result, Verification):
            bodies[marker] += _which_push(result)
    return bodies


def _which_push(verification: Verification) -> str:
    """A workflow measures a merge commit that the pull request's page does not list."""
    if not (head := os.environ.get("DIFFCUT_HEAD_SHA")):
        return ""
    if not COMMIT.fullmatch(head):
        raise UsageError(
            "DIFFCUT_HEAD_SHA is not a commit's full hash.",
            "Give what `git rev-parse HEAD` prints on the pull request's branch, or unset it.",
        )
    text = f"Posted for commit {head} of this pull request."
    if any(r.candidate and r.candidate.commit not in (None, head) for r in verification.results):
        text += " A workflow checks out GitHub's merge of it, which has another hash."
    return f"\n<sub>{text}</sub>\n"


def _marker(result: Saved) -> str:
    """A digest, so that no text of the file can end it. Comments already posted depend on it."""
    if isinstance(result, Verification):  # The next push may touch other packages.
        return "<!-- diffcut:verify -->"
    if isinstance(result, ProjectSweep):
        return "<!-- diffcut:sweep -->"
    package = result.package
    names = (name.encode() for name in (package.ecosystem, package.name, result.probe.name))
    return f"<!-- diffcut:{digest(*names)[:24]} -->"


def _post(
    results: Sequence[Saved],
    bodies: dict[str, str],
    pull: Pull,
    say: Callable[[str], None],
    sleep: Callable[[float], None],
) -> list[str]:
    from diffcut._commands.github.api import Api
    from diffcut._commands.github.thread import NotAllowed, Thread

    access = find_access(pull, os.environ)
    urls: list[str] = []
    with closing(Api(access, say, sleep)) as api:
        thread = Thread(api, pull)
        for result in results:
            require_same_repository(result, pull, thread.has_commit)
        for marker, body in bodies.items():
            if urls:
                sleep(1)  # GitHub asks for a second between writes.
            try:
                urls.append(thread.put(marker, body))
            except NotAllowed as refusal:
                cause = f"{access.token_name} may not comment on {pull.label} ({refusal.message})"
                _write_summary(list(bodies.values())[len(urls) :], cause)
                say(f"{cause}, so the report went to the step summary instead. {_GRANT}")
                break
            except MeasureError as error:
                message = f"Cannot comment on {pull.label}. {error.message}"
                raise MeasureError(message, error.hint) from None
    return urls


def _write_summary(bodies: Sequence[str], cause: str) -> None:
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        raise MeasureError(f"{cause}.", f"{_GRANT} --dry-run prints the comment.")
    text = "".join(f"\n{body}\n" for body in bodies).encode()
    try:
        with Path(name).open("ab") as summary:
            # GitHub drops the whole of a summary that is too long.
            if os.fstat(summary.fileno()).st_size + len(text) > _SUMMARY_BYTES:
                raise MeasureError(f"{cause}, and the step summary would exceed 1 MiB.", _GRANT)
            summary.write(text)
    except OSError as error:
        message = f"{cause}, and the step summary cannot be written: {error.strerror}."
        raise MeasureError(message, _GRANT) from None
