"""The command that runs one cut alone, for a reader to copy into a shell."""

import shlex
from collections.abc import Sequence

from diffcut._judge.results import Result
from diffcut._model.records import CutPoint, Row

_LONGEST = 4_000
_LEFT_OUT = {
    "--shard": True,
    "--only": True,
    "--sample": False,
    "--expect-fix": False,
    "--from": True,
    "--to": True,
}
"""Options that do not go with `--only`, and whether each takes a value."""


def base_command(result: Result, row: Row) -> list[str]:
    """The words of the comparison or sweep that gave a row, or none if they cannot be told."""
    try:
        words = shlex.split(result.command) if len(result.command) <= _LONGEST else []
    except ValueError:
        return []
    match words:
        case ["diffcut", "compare" | "sweep", _, *_] if result.flips is None:
            return [*words[:3], *_kept(words[3:])]
        case ["diffcut", "bisect", probe, *options] if pair := _releases(result, row):
            sides = ["--baseline", pair[0], "--candidate", pair[1]]
            return ["diffcut", "compare", probe, *sides, *_kept(options), "--allow-stale"]
    return []


def around_k(base: Sequence[str], cut: CutPoint) -> tuple[str, str] | None:
    """For any cut of this one's series, the text of its command before and after k.

    Every word is quoted anew, so that a result file cannot add a second command. One that could
    not be shown exactly as it would be run is not offered.
    """
    name = "/".join([*cut.series, "0"])
    only = [f"--only={name}"] if name.startswith("-") else ["--only", name]
    command = shlex.join([*base, *only])
    if not base or len(command) > _LONGEST or not command.isprintable():
        return None
    before, _, after = command.rpartition("0")
    return before, after


def _kept(options: Sequence[str]) -> list[str]:
    kept, words = [], iter(options)
    for word in words:
        if word not in _LEFT_OUT:
            kept.append(word)
        elif _LEFT_OUT[word]:
            next(words, None)
    return kept


def _releases(bisection: Result, row: Row) -> tuple[str, str] | None:
    """The two releases that a row compares: those of a flip, or the two ends."""
    for flip in bisection.flips or ():
        if any(each is row for each in flip.rows):
            return flip.before, flip.after
    first, last = bisection.baseline, bisection.candidate
    if first and last and any(each is row for each in bisection.rows):
        return first.version, last.version
    return None
