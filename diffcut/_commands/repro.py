"""`diffcut repro`: a script that shows one finding of a saved result, without diffcut."""

import shlex
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from diffcut._common.errors import UsageError
from diffcut._common.words import count
from diffcut._judge.results import Results
from diffcut._report.text import one_line
from diffcut._repro.choice import choose
from diffcut._repro.script import ORIGIN, suffix_of, write_script
from diffcut._results import saved
from diffcut._system.files import write_atomically

_LONGEST_COMMENT = 65_536
"""The characters that GitHub takes in an issue."""
_HEAD = 8_192


def repro(
    file: Path,
    finding: str | None,
    output: Path | None,
    *,
    write: Callable[[str], None],
    say: Callable[[str], None],
) -> None:
    found = saved.read(file)
    chosen = choose(found.results if isinstance(found, Results) else [found], finding)
    suffix = suffix_of(chosen.result)
    if output:
        _check_output(output, suffix)
    name = output.name if output else f"repro{suffix}"
    script = write_script(chosen, name)
    if output:
        try:
            write_atomically(output, [script.encode()])
        except OSError as error:
            raise UsageError(
                f"Cannot write {output}: {error.strerror}.", "Name another file."
            ) from None
    else:
        write(script)
    where = shlex.quote(str(output)) if output else "The script"
    say(f"{where} shows {one_line(chosen.name)}: {one_line(chosen.finding.title)}")
    lines = count(script.count("\n"), "line")
    say(
        f"It has {lines}, and the first say how to run it. It holds the result file's probe and "
        "stream, so read it before you run it or pass it on. Check that it exits 1 before you do."
    )
    if len(script) > _LONGEST_COMMENT:
        say("It is too long for the text of a GitHub issue. Attach it, or use a shorter stream.")


def _check_output(output: Path, suffix: str) -> None:
    saved.check_writable(output)
    if output.exists() and not output.is_file():
        return
    if output.suffix.lower() != suffix:
        raise UsageError(
            f"This script's name has to end in {suffix}.",
            f"Give --output {shlex.quote(str(output.with_suffix(suffix)))}.",
        )
    if output.exists():
        with output.open("rb") as existing:
            head = existing.read(_HEAD).decode(errors="replace")
        # Only the comment at its top counts. A program may well quote those words.
        lines = takewhile(lambda line: line.startswith(("#", "//")) or not line, head.splitlines())
        words = (word for line in lines for word in line.split()[1:])
        if head and ORIGIN not in " ".join(words):
            raise UsageError(
                f"{output} is there already, and `diffcut repro` did not write it.",
                "Name another file.",
            )
