"""The data from which the page's script draws the cuts. `assets/data.js` reads it."""

import json
from base64 import b64encode
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from diffcut._cases.wire_forms import spelling_phrase
from diffcut._common.values import Json, json_without_commands, shared_text
from diffcut._common.words import clip
from diffcut._model.observed import OBSERVED
from diffcut._model.records import AS_RECORDED, Cost, Outcome, Refusal, Row, Sent
from diffcut._model.verdicts import CHANGES, DEFECTS, FLAWS, VERDICTS
from diffcut._report import document as doc
from diffcut._report.formats import rerun, terms
from diffcut._report.formats.texts import Texts
from diffcut._report.matrix import IN_WORDS, RANK, STATUSES, Entry, gather
from diffcut._report.text import one_line
from diffcut._streams import framings
from diffcut._streams.stream import Stream

_RACY = [name for name, observable in OBSERVED.items() if observable.is_racy]
_BLANK_LINES = (b"\n\n", b"\r\r", b"\n\r\n")


class Link(NamedTuple):
    """From a finding to its cuts in one map."""

    fragment: str
    probe: str
    cuts: int


class CutMaps:
    """Takes in every map of a page first, and then the findings that lead to them."""

    def __init__(self) -> None:
        self._maps: list[Json] = []
        self._numbers: dict[int, int] = {}
        self._places: list[dict[str, tuple[int, int]]] = []
        """For each map, by row id, the number of the strip and of the cut within it."""
        self._findings: list[Json] = []
        self._texts = Texts()
        self._outcomes: dict[tuple[object, ...], int] = {}
        self._bodies: dict[Sent, int] = {}
        """Like each outcome, a body is written once, and known by its number."""
        self._respelled: dict[Sent, int] = {}
        """Where a body first differs from its recording."""

    def add(self, block: doc.Map) -> None:
        matrix = block.matrix
        strips = sorted(gather(matrix.entries, lambda entry: entry.row.series), key=_gravest_first)
        for strip in strips:
            strip.sort(key=lambda entry: entry.row.k)
        sent = {(each.stream, each.spelling): each for r in block.results for each in r.streams}
        for (stream, spelling), each in sent.items():
            if spelling != AS_RECORDED and (recorded := sent.get((stream, AS_RECORDED))):
                at = shared_text(each.body.decode("latin-1"), recorded.body.decode("latin-1"))
                self._respelled[each] = each.body.rfind(b"\n", 0, at) + 1
        commands = [rerun.base_command(each, matrix.entries[0].row) for each in block.results]
        self._numbers[id(block)] = len(self._maps)
        places = {
            entry.row.id: (number, index)
            for number, entries in enumerate(strips)
            for index, entry in enumerate(entries)
        }
        self._places.append(places)
        failed = {
            (each.row.stream, each.row.spelling): places[each.row.id]
            for *_, each in reversed(strips)
            if each.fails_whole
        }
        self._maps.append(
            {
                "columns": [_label(doc.plain(column.title)) for column in matrix.columns],
                "compared": matrix.compared,
                "strips": [self._strip(block, each, sent, commands, failed) for each in strips],
            }
        )

    def number(self, block: doc.Map) -> int:
        return self._numbers[id(block)]

    def add_finding(self, title: doc.Title, maps: Sequence[doc.Map]) -> tuple[int, list[Link]]:
        """Gives the finding's number, and a link for each of the maps that has its cuts."""
        parts, links = [], []
        for cuts in title.cuts:
            if (number := self._map_of(cuts, maps)) is None:
                continue
            places = self._places[number]
            rows, consequences = (
                [places[name] for name in names if name in places]
                for names in (cuts.rows, cuts.consequences)
            )
            example = places[cuts.example]
            parts.append(
                {"map": number, "example": example, "rows": rows, "consequences": consequences}
            )
            strip = self._maps[number]["strips"][example[0]]
            fragment = f"{strip['link']}{strip['cuts'][example[1]][0]}"
            links.append(Link(fragment, _label(cuts.probe), len(rows)))
        self._findings.append(parts)
        return len(self._findings), links

    def as_json(self) -> str:
        """Safe inside a script element, which only a `<` could end."""
        data = {
            "statuses": list(STATUSES),
            "inWords": IN_WORDS,
            "defects": sorted(DEFECTS),
            "verdicts": {name: traits._asdict() for name, traits in VERDICTS.items()},
            "changes": {
                **{str(name): traits._asdict() for name, traits in CHANGES.items()},
                "not compared": terms.NOT_COMPARED,
            },
            "weak": terms.WEAK,
            "repeats": terms.REPEATS,
            "afterTheAnswer": terms.AFTER_THE_ANSWER,
            "told": terms.TOLD,
            "fields": terms.FIELDS,
            "texts": self._texts.written,
            "outcomes": list(self._outcomes),
            "bodies": [
                {
                    "base64": _base64(sent.body),
                    "steps": sent.steps,
                    "padding": sent.padding,
                    "respelled": self._respelled.get(sent),
                }
                for sent in self._bodies
            ],
            "maps": self._maps,
            "findings": self._findings,
        }
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return json_without_commands(text.replace("<", "\\u003c"))

    def _map_of(self, cuts: doc.Cuts, maps: Sequence[doc.Map]) -> int | None:
        """Where several maps could be meant, it is none: a wrong link is worse than no link."""
        named = (m for m in maps if any(each.probe.name == cuts.probe for each in m.results))
        numbers = [n for n in map(self.number, named) if cuts.example in self._places[n]]
        return numbers[0] if len(numbers) == 1 else None

    def _strip(
        self,
        block: doc.Map,
        entries: Sequence[Entry],
        sent: dict[tuple[str, str], Sent],
        commands: Sequence[Sequence[str]],
        failed: dict[tuple[str, str], tuple[int, int]],
    ) -> Json:
        row, traits = entries[0].row, entries[0].row.traits
        transport = block.results[0].probe.traits
        body = sent.get((row.stream, row.spelling))
        # A stream that is meant to fail has no run that shows what is right.
        fails = body is not None and body.fails
        controls = [
            None if fails else c.controls.get(row.content_name) for c in block.matrix.columns
        ]
        name = "/".join([*row.series, ""])
        whole = body and failed.get((row.stream, row.spelling))
        # A report may leave out the finding that lists these, as a bisection's does.
        repeating = [each.row.k for each in entries if whole and each.repeats_whole]
        spelling = "" if row.spelling == AS_RECORDED else spelling_phrase(row.spelling)
        edit = body.edit.words.replace("`", "") if body and body.edit else ""
        spelling = f"an edit: {edit}" * row.has_edited_events if edit else spelling
        number = f"map={len(self._maps) + 1}&" if self._maps else ""
        return {
            "name": "/".join(map(_label, [*row.series, ""])),
            "link": f"#{number}cut={quote(name, safe='/+', errors='surrogatepass')}",
            "commands": [rerun.around_k(command, row) for command in commands],
            "stream": _label(row.stream),
            "spelling": _label(spelling),
            "kind": row.cuts,
            "of": row.of,
            "brief": transport.brief(row.ending),
            "clause": transport.clause(row.ending),
            "completes": traits.completes,
            "countsItems": traits.counts_items,
            "body": body and self._bodies.setdefault(body, len(self._bodies)),
            "adds": _added(row, body),
            "answers": _label(edit) * (not row.has_edited_events),
            "refusal": _refusal(body),
            "stopsEarlier": dict(_earlier_stops(entries, body)),
            "failedWhole": whole,
            "repeatsWhole": repeating,
            "reportsNeedlessly": block.matrix.compared and entries[-1].reports_needlessly,
            "controls": [each and self._outcome(each, None) for each in controls],
            "cuts": [tuple(self._cut(entry)) for entry in entries],
        }

    def _cut(self, entry: Entry) -> Iterator[int | None]:
        """k, status and place, then for each column its outcome and how long that took."""
        row = entry.row
        yield from (row.k, RANK[entry.status], self._texts.of_text(row.where))
        # Like a cost, such a value is shown only where it was found to differ.
        racy = {each.field for each in row.contrasts}
        if any(each.flaw and each.flaw.kind == "late" for _, each in row.outcomes()):
            racy.add("while_open")
        for column, outcome in enumerate(entry.outcomes):
            yield self._outcome(outcome, column, row.costs, racy) if outcome else None
            yield outcome.elapsed_ms if outcome else 0

    def _outcome(
        self,
        outcome: Outcome,
        column: int | None,
        costs: Sequence[Cost] = (),
        racy: Collection[str] = (),
    ) -> int:
        """Its verdicts, whether it is a weak point, how it is told, and a text for each field."""
        words = _in_words(outcome, costs)
        words |= {name: None for name in _RACY if name not in racy}
        fields = (
            self._texts.of_text(words[name], (name, column))
            if name in words
            else self._texts.of_value(getattr(outcome, name), (name, column))
            for name in terms.FIELDS
        )
        verdicts = tuple(dict.fromkeys((outcome.verdict, *outcome.verdicts)))
        is_weak = outcome.weak and outcome.verdict not in DEFECTS
        written = (verdicts, is_weak, outcome.told, *fields)
        return self._outcomes.setdefault(written, len(self._outcomes))


def _in_words(outcome: Outcome, costs: Sequence[Cost]) -> dict[str, str | None]:
    """The fields that are not shown as JSON."""
    error, flaw = outcome.error, FLAWS[outcome.flaw.kind] if outcome.flaw else None
    code = f" [{error.code}]" if error and error.code is not None else ""
    unclosed = None if outcome.verdict == "leaked" else outcome.unclosed
    # A cost varies by chance, so it is shown only where it was found to differ.
    shown = {name: getattr(outcome, name) for name in costs}
    return {
        "error": f"{error.type}{code}: {error.message}" if error else None,
        "reason": outcome.reason,
        "flaky": ", ".join(outcome.flaky),
        "relayed": None if outcome.relayed is None else terms.RELAYED[outcome.relayed],
        "unclosed": unclosed and terms.UNCLOSED[unclosed],
        "connections": None,
        "cpu_ms": None,
        "pause_ms": None,
        "flaw": f"It {flaw.effect}. {flaw.expected}" if flaw else None,
        **{name: f"{cost:,}" for name, cost in shown.items() if cost is not None},
    }


def _gravest_first(entries: Sequence[Entry]) -> tuple[int, bool]:
    outcomes = (outcome for entry in entries for outcome in entry.outcomes if outcome)
    has_fault = any(outcome.weak or outcome.may_be_defect for outcome in outcomes)
    return min(RANK[entry.status] for entry in entries), not has_fault


def _added(row: Row, sent: Sent | None) -> str:
    """What the ending sends after the cut."""
    if not (sent and row.traits.extra):
        return ""
    return _base64(sent.error_event if row.traits.sends_error else sent.keep_alive)


def _refusal(sent: Sent | None) -> str:
    refusal = sent and sent.edit and sent.edit.refusal
    return _base64(refusal.body) if isinstance(refusal, Refusal) else ""


def _earlier_stops(entries: Sequence[Entry], sent: Sent | None) -> Iterator[tuple[int, int]]:
    """By k, the offset at which a cut stops so that its ending's event follows no half event."""
    framing = sent and framings.framing_of(sent.content_type)
    if not (sent and framing and entries[0].row.traits.extra):
        return
    stream = Stream(sent.stream, sent.content_type, framing, sent.body, sent.steps, ())
    for k in (entry.row.k for entry in entries if 0 < entry.row.k <= len(sent.steps)):
        offset = stream.offset(k)
        if not sent.body.endswith(_BLANK_LINES, 0, offset):
            yield k, framings.last_boundary(stream, offset)


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _label(text: str) -> str:
    return one_line(clip(text, 200))
