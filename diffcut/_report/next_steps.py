"""What to do about a sweep's problems: show one to someone else, or accept it for now."""

import json
import shlex
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from diffcut._common.words import count
from diffcut._judge.acceptance import entry_for
from diffcut._judge.conclusion import JointFinding
from diffcut._judge.results import Result
from diffcut._model.records import OWN_FILE, accept_table
from diffcut._probe.header import SUFFIXES
from diffcut._report import document as doc
from diffcut._report import finding_sections
from diffcut._report.document import Code

_REASON = "Not fixed yet."
_MOST_ENTRIES = 20
_ALIKE = 0.85
"""Enough for a wrong letter or two, and too much for ids that only share a word."""


def accepted(results: Sequence[Result], shown: Sequence[JointFinding]) -> Iterator[doc.Block]:
    """Each with its reason. Its table is folded away, since it is no news."""
    if not shown:
        return
    yield doc.Paragraph(("Accepted in ", _project_file(results), ":"))
    yield doc.Bullets([*map(_with_reason, shown)])
    blocks = [*finding_sections.sections(shown, name_probes=len(results) > 1)]
    yield doc.Collapsed(f"The cuts of {count(len(shown), 'accepted finding')}", blocks, ())


def unseen(results: Sequence[Result]) -> Iterator[doc.Block]:
    entries = [*dict.fromkeys(entry for result in results for entry in result.unseen)]
    if not entries:
        return
    listed = doc.names(entries, _MOST_ENTRIES)
    which = "those whose problem is fixed" if entries[1:] else "the entry if its problem is fixed"
    line = ("This run did not find ", *listed, ". In ", _project_file(results))
    line += (f", remove {which}.",)
    # An id does not say where a stream has to stop for its problem to show.
    if not all(any(r.cuts == "bytes" for r in each.rows) for each in results if each.unseen):
        line += (" No cut was inside an event. To try those too, add ", Code("--cuts bytes"), ".")
    yield doc.Paragraph(line)
    for entry in entries[:_MOST_ENTRIES]:
        if meant := _meant(entry, results):
            yield doc.Paragraph(("Is ", Code(entry), " a misspelling of ", Code(meant), "?"))


def _meant(entry: str, results: Sequence[Result]) -> str | None:
    probe, slash, name = entry.rpartition("/")
    own = (result for result in results if entry in result.unseen)
    open_ids = [finding.id for result in own for finding in result.findings if not finding.accepted]
    close = get_close_matches(name[:200], open_ids, n=1, cutoff=_ALIKE)
    return f"{probe}{slash}{close[0]}" if close else None


def for_problems(results: Sequence[Result], shown: Sequence[JointFinding]) -> Iterator[doc.Block]:
    """`shown` has the gravest first."""
    if not shown:
        return
    first, finding = shown[0].sightings[0]
    name = entry_for(first, finding) if len(results) > 1 else finding.id
    suffix = next((s for s, each in SUFFIXES.items() if each == first.package.ecosystem), "")
    saving = ("save this run with ", Code("--output result.json"), " and give the finding's id:")
    yield doc.Paragraph(("For a script that shows a finding without diffcut, ", *saving))
    words = ["diffcut", "repro", "result.json", name, "--output", f"repro{suffix}"]
    yield doc.Command(shlex.join(words))
    failing = [
        pair for each in shown for pair in each.sightings if not (pair[1].weak or pair[1].accepted)
    ]
    if lines := [f'{_quoted(entry_for(*pair))} = "{_REASON}"' for pair in failing]:
        place = (Code(accept_table(first.project)), " in ", _project_file(results))
        about = "A sweep does not fail on an accepted problem. To accept one, put its line under "
        blocks: list[doc.Block] = [
            doc.Paragraph((about, *place, ", with a reason of your own:")),
            doc.Listing("\n".join(lines), "toml"),
        ]
        yield doc.Collapsed("How to accept a known problem", blocks)


def _with_reason(shown: JointFinding) -> doc.Line:
    names = doc.names((entry_for(*pair) for pair in shown.sightings), _MOST_ENTRIES)
    return (
        *doc.with_code(shown.finding.title),
        " (",
        *names,
        f"). Reason: {shown.finding.accepted}",
    )


def _project_file(results: Sequence[Result]) -> Code:
    return Code(results[0].project or OWN_FILE)


def _quoted(key: str) -> str:
    """JSON's escapes are TOML's too."""
    return json.dumps(key, ensure_ascii=False)
