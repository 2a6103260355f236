"""The folded parts at a report's end, with which a reader can check it and run it again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from diffcut._common.words import count
from diffcut._judge.cut_status import is_unlike_release
from diffcut._judge.results import Result, Saved, Verification
from diffcut._model.records import AS_RECORDED, Difference, Sent
from diffcut._report import build_names, faults_tried
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.matrix import Matrix, gather, matrix_of
from diffcut._report.table import table
from diffcut._streams.framings import as_text

_MOST_STREAMS = 3
_LANGUAGES = {"Python": "python", "Node": "js"}


def every_cut(results: Sequence[Result], leading: Sequence[Result]) -> doc.Collapsed:
    """Of the `leading` results alone, since a table for each probe would drown the report."""
    blocks = [*_tables([(result, matrix_of(result)) for result in leading], len(results) > 1)]
    if others := len(results) - len(leading):
        blocks.append(doc.left_out(f"the cuts of {count(others, 'more probe')}"))
    cuts = count(sum(len(result.rows) for result in leading), "cut")
    title = f"The table of {cuts}" + ("" if results[0].build else ", before and after")
    # Where nothing can be folded away, the findings' own tables are enough.
    is_needless = len(results) > 1 or bool(results[0].findings)
    return doc.Collapsed(title, blocks, () if is_needless else None)


def release_differs(results: Sequence[Result]) -> doc.Collapsed:
    """Cuts that the change leaves alone, and at which users of the release see something else."""
    found = [
        (result, matrix_of(result).only(lambda entry: is_unlike_release(entry.row)))
        for result in results
        if any(map(is_unlike_release, result.rows))
    ]
    cuts = count(sum(len(matrix.entries) for _, matrix in found), "cut")
    title = f"{cuts} at which only the latest release behaves differently"
    return doc.Collapsed(title, [*_tables(found, len(results) > 1)])


def inputs(results: Sequence[Result], leading: Sequence[Result]) -> doc.Collapsed:
    """Every probe is named. Those that are `leading` are shown whole, with their streams."""
    about = doc.Paragraph(("A probe is a short program that calls the SDK and says what it got.",))
    listed = doc.Bullets([_probe(result) for result in results])
    blocks: list[doc.Block] = [about, listed]
    for same in gather(leading, lambda result: result.probe.text):
        if text := same[0].probe.text:
            blocks.append(doc.Listing(text, _LANGUAGES.get(same[0].runtime.name, "")))
    sent = {(s.body, s.file): s for result in leading for s in _streams_to_show(result)}
    for stream in [*sent.values()][:_MOST_STREAMS]:
        blocks += _stream(stream)
    if len(sent) > _MOST_STREAMS:
        blocks.append(doc.left_out(count(len(sent) - _MOST_STREAMS, "more stream")))
    where = ("To see the code and the stream, give ", Code("--format markdown"), ".")
    title = f"The probe{'s' * (len(results) > 1)} and the stream{'s' * (len(sent) > 1)}"
    return doc.Collapsed(title, blocks, [about, listed, doc.Paragraph(where)])


def method(saved: Saved, limits: Iterable[doc.Block] = ()) -> doc.Collapsed:
    results = saved.conclusion.results
    facts: list[Line] = []
    for first, *_ in gather(results, lambda result: result.package.name):
        facts += [*build_names.provenance(first), _setting(first)]
    if isinstance(saved, Verification):
        facts += [(remark,) for remark in saved.remarks]
    facts += [(remark,) for result in results for remark in result.remarks]
    blocks = [*faults_tried.tried(results), *limits]
    blocks += [doc.Paragraph(("How this was run:",)), doc.Bullets([*dict.fromkeys(facts)])]
    if saved.command:
        blocks.append(doc.Command(saved.command))
    return doc.Collapsed("What was tried, and how to repeat it", blocks)


def footnote(results: Sequence[Result]) -> Iterator[doc.Footnote]:
    streams = len({(result.package.name, row.stream) for result in results for row in result.rows})
    if not streams:
        return
    nouns = {result.probe.traits.noun for result in results}
    noun = nouns.pop() if len(nouns) == 1 else "stream"
    what, them = (f"one {noun}", "it") if streams == 1 else (count(streams, noun), "them")
    through = "the SDK" if results[0].build else "both builds"
    where = "at chosen points"
    if all(map(_is_whole_plan, results)):
        has_bytes = all(any(row.cuts == "bytes" for row in each.rows) for each in results)
        has_events = all(any(row.cuts == "events" for row in each.rows) for each in results)
        # A body's bytes may be a sample.
        if any(sent.file for each in results for sent in each.streams):
            series = Counter(
                (it.probe.name, row.series, row.of) for it in results for row in it.rows
            )
            has_bytes, has_events = all(n >= of - 1 for (*_, of), n in series.items()), False
        where = "at every byte" if has_bytes else "after each event" if has_events else where
    text = f"diffcut replayed {what} through {through}, stopping {them} {where}."
    yield doc.Footnote((f"{text} Each such replay is a cut.",))


def dependencies(differences: Iterable[Difference]) -> doc.Collapsed:
    """Any of them may be the cause of what differs."""
    rows = [
        doc.TableRow(
            [(Code(each.name),), (each.baseline or "absent",), (each.candidate or "absent",)]
        )
        for each in dict.fromkeys(differences)
    ]
    title = f"Dependencies that differ too ({len(rows):,})"
    return doc.Collapsed(title, [doc.Table([("dependency",), ("before",), ("after",)], rows)])


def _tables(found: Sequence[tuple[Result, Matrix]], name_probes: bool) -> Iterator[doc.Block]:
    for result, matrix in found:
        if name_probes:
            yield doc.Paragraph(("With the probe ", Code(result.probe.name), ":"))
        yield table(matrix, [result])


def _is_whole_plan(result: Result) -> bool:
    plan = result.plan
    return plan.complete and plan.only is None and len(result.rows) >= plan.size


def _probe(result: Result) -> Line:
    probe = result.probe
    streams = list(dict.fromkeys(row.stream for row in result.rows))
    on: Line = (" on ", count(len(streams), "stream")) if streams else ()
    if len(streams) == 1:
        on = (" on the stream ", Code(streams[0]))
    timeout = f", with a timeout of {probe.timeout:g} s" if probe.timeout else ""
    about = f" {probe.description}." if probe.description else ""
    sends_error = any(row.traits.sends_error for row in result.rows)
    if sends_error and probe.traits.fails_by and not any(s.error_event for s in result.streams):
        about += f" To report an error, the server {probe.traits.fails_by}."
    return (Code(probe.name or "unnamed"), *on, f"{timeout}.{about}")


def _streams_to_show(result: Result) -> list[Sent]:
    """Those of the findings come first."""
    recorded = [sent for sent in result.streams if sent.spelling == AS_RECORDED]
    examples = {finding.example for finding in result.findings}
    telling = {row.stream for row in result.rows if row.id in examples}
    return sorted(recorded, key=lambda sent: sent.stream not in telling)


def _stream(sent: Sent) -> Iterator[doc.Block]:
    if file := sent.file:
        what = f" is a plain body of {count(file.size, 'byte')}, with the SHA-256 "
        yield doc.Paragraph(("The stream ", Code(sent.stream), what, Code(file.sha256), "."))
        return
    about = ("The stream ", Code(sent.stream), f" has {count(len(sent.steps), 'event')}")
    try:
        text = as_text(sent.content_type, sent.body).decode()
    except UnicodeDecodeError:
        sizes = ", ".join(str(end - start) for start, end in pairwise([0, *sent.steps[:20]]))
        more = " and more" if len(sent.steps) > 20 else ""
        yield doc.Paragraph((*about, f". It is binary, with events of {sizes} bytes{more}."))
        return
    is_template = "{{request." in text
    filled = (". Each ", Code("{{request.…}}"), " stands for a value from the client's request")
    yield doc.Paragraph((*about, *(filled if is_template else ()), ":"))
    yield doc.Listing(text)
    if sent.error_event:
        yield doc.Paragraph(("Where an error event follows a cut, it is this one:",))
        yield doc.Listing(as_text(sent.content_type, sent.error_event).decode(errors="replace"))


def _setting(result: Result) -> Line:
    runtime = result.runtime
    facts = (
        f"{runtime.name} {runtime.version}".strip(),
        runtime.platform,
        f"confined by {' + '.join(result.sandbox)}" if result.sandbox else "not confined",
        runtime.installer and f"installed with {runtime.installer}",
        runtime.as_of and f"dependencies as of {runtime.as_of}",
        f"diffcut {result.diffcut}".strip(),
        result.created,
    )
    return (", ".join(filter(None, facts)),)
