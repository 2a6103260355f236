"""The folded parts at a report's end, with which a reader can check it and run it again."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from diffcut._model.result import AS_RECORDED, Difference, Result, Sent
from diffcut._model.words import count
from diffcut._report import builds, extent
from diffcut._report import document as doc
from diffcut._report.document import Code, Line
from diffcut._report.grouping import gather
from diffcut._report.matrix import matrix_of
from diffcut._report.table import table

_MOST_STREAMS = 3
_LANGUAGES = {"Python": "python", "Node": "js"}


def every_cut(results: Sequence[Result], *, name_probes: bool) -> doc.Collapsed:
    blocks: list[doc.Block] = []
    for result in results:
        blocks += [doc.Paragraph(("With the probe ", Code(result.probe.name), ":"))] * name_probes
        blocks.append(table(matrix_of(result), result.streams))
    cuts = count(sum(len(result.rows) for result in results), "cut")
    title = f"{cuts}{', before and after' * (results[0].build is None)}"
    # Where nothing can be folded away, the findings' own tables are enough.
    is_needless = name_probes or any(result.findings for result in results)
    return doc.Collapsed(f"The table of {title}", blocks, () if is_needless else None)


def inputs(results: Sequence[Result], leading: Sequence[Result]) -> doc.Collapsed:
    """Every probe is named. Those that are `leading` are shown whole, with their streams."""
    about = doc.Paragraph(("A probe is a short program that calls the SDK and says what it got.",))
    listed = doc.Bullets([_probe(result) for result in results])
    blocks: list[doc.Block] = [about, listed]
    for same in gather(leading, lambda result: result.probe.text):
        if text := same[0].probe.text:
            blocks.append(doc.Listing(text, _LANGUAGES.get(same[0].runtime.name, "")))
    sent = {s.body: s for result in leading for s in _streams_to_show(result)}
    for stream in [*sent.values()][:_MOST_STREAMS]:
        blocks += _stream(stream)
    where = ("To see the code and the stream, give ", Code("--format markdown"), ".")
    title = f"The probe{'s' * (len(results) > 1)} and the stream{'s' * (len(sent) > 1)}"
    return doc.Collapsed(title, blocks, [about, listed, doc.Paragraph(where)])


def method(results: Sequence[Result], command: str, *more: doc.Block) -> doc.Collapsed:
    blocks = [*extent.tried(results), *more]
    packages = [same[0] for same in gather(results, lambda result: result.package.name)]
    facts = [
        line for result in packages for line in (*builds.provenance(result), *_setting(result))
    ]
    facts += [(remark,) for result in results for remark in result.remarks]
    blocks += [doc.Paragraph(("How this was run:",)), doc.Bullets([*dict.fromkeys(facts)])]
    blocks += [doc.Command(command)] * bool(command)
    return doc.Collapsed("What was tried, and how to repeat it", blocks)


def footnote(results: Sequence[Result]) -> doc.Footnote:
    streams = len({(r.package.name, row.stream) for r in results for row in r.rows})
    what = "one response" if streams <= 1 else f"{streams:,} responses"
    through = "the SDK" if results[0].build else "both builds"
    where = "at many points" if any(result.plan.sampled for result in results) else "at every point"
    them = "it" if streams <= 1 else "them"
    return doc.Footnote(
        (
            f"diffcut replayed {what} through {through}, stopping {them} {where}. "
            "Each such replay is a cut.",
        )
    )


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


def _probe(result: Result) -> Line:
    probe = result.probe
    streams = list(dict.fromkeys(row.stream for row in result.rows))
    on = (
        ("the stream ", Code(streams[0])) if len(streams) == 1 else (count(len(streams), "stream"),)
    )
    timeout = f", with a timeout of {probe.timeout:g} s" if probe.timeout else ""
    about = f" {probe.description}." if probe.description else ""
    return (Code(probe.name or "unnamed"), " on ", *on, f"{timeout}.{about}")


def _streams_to_show(result: Result) -> list[Sent]:
    """Those of the findings come first."""
    examples = {finding.example for finding in result.findings}
    telling = {row.stream for row in result.rows if row.id in examples}
    recorded = (sent for sent in result.streams if sent.spelling == AS_RECORDED)
    return sorted(recorded, key=lambda sent: sent.stream not in telling)


def _stream(sent: Sent) -> Iterator[doc.Block]:
    about = ("The stream ", Code(sent.stream), f" has {count(len(sent.steps), 'event')}")
    try:
        text = sent.body.decode()
    except UnicodeDecodeError:
        sizes = ", ".join(str(end - start) for start, end in pairwise([0, *sent.steps[:20]]))
        yield doc.Paragraph((*about, f". It is binary, and the first have {sizes} bytes."))
        return
    is_template = "{{request." in text
    filled = (". Each ", Code("{{request.…}}"), " may be filled in from the client's request")
    yield doc.Paragraph((*about, *(filled if is_template else ()), ":"))
    yield doc.Listing(text)
    if sent.error_event:
        yield doc.Paragraph(("Its error event, where one follows a cut:",))
        yield doc.Listing(sent.error_event.decode(errors="replace"))


def _setting(result: Result) -> Iterator[Line]:
    runtime = result.runtime
    facts = (
        f"{runtime.name} {runtime.version}".strip(),
        runtime.platform,
        runtime.installer and f"installed with {runtime.installer}",
        runtime.as_of and f"dependencies as of {runtime.as_of}",
        f"diffcut {result.diffcut}".strip(),
        result.created,
    )
    yield (", ".join(filter(None, facts)),)
