"""The lines by which two texts differ, as git finds them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from tempfile import TemporaryDirectory

from diffcut._common.errors import MeasureError
from diffcut._system import git

_FILE = re.compile(r"^diff --git a/old/(\d+) ", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_DIFF = ("diff", "--no-index", "--text", "--unified=0", "--patience")


def differing_lines(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[set[int], set[int]]]:
    """For each old and new text, the numbers of the removed lines and of the added ones, from 1."""
    diffs = _ask_git(pairs) if pairs else {}
    for at, (old, new) in enumerate(pairs):
        # Two releases can be compared without git. difflib is slower, and finds fewer kept lines.
        if old != new and at not in diffs:
            diffs[at] = "\n".join(unified_diff(old.split("\n"), new.split("\n"), n=0))
        hunks = _HUNK.findall(diffs.get(at, ""))
        yield _numbers([hunk[:2] for hunk in hunks]), _numbers([hunk[2:] for hunk in hunks])


def _ask_git(pairs: Sequence[tuple[str, str]]) -> dict[int, str]:
    """The diffs by their places in `pairs`, from one run. There are none if git cannot be run."""
    with TemporaryDirectory() as folder, suppress(MeasureError):
        for side, texts in zip(("old", "new"), zip(*pairs, strict=True), strict=True):
            Path(folder, side).mkdir()
            for at, text in enumerate(texts):
                Path(folder, side, str(at)).write_bytes(f"{text}\n".encode(errors="surrogatepass"))
        finished = git.run(Path(folder), *_DIFF, "old", "new", extra=git.NO_REPOSITORY)
        if finished.status == 1:  # The files differ.
            parts = _FILE.split(finished.stdout)
            return dict(zip(map(int, parts[1::2]), parts[2::2], strict=True))
    return {}


def _numbers(spans: Sequence[tuple[str, str]]) -> set[int]:
    return {int(first) + at for first, length in spans for at in range(int(length or 1))}
