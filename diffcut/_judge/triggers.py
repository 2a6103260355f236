"""What sets a symptom off: the least that a stream needs in order to show it.

A cut of a respelled stream may go wrong because of the cut, because of the spelling, or because
the build fails on that stream anyway. The other rows tell which: a symptom is put down to the
plainest row that shows it too.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from diffcut._cases.wire_forms import has_length
from diffcut._judge.symptoms import LATE, Symptom
from diffcut._model.endings import DROP, ENDINGS
from diffcut._model.place import SPECIAL_PARTS
from diffcut._model.records import AS_RECORDED, Row

_ANYWHERE = "anywhere"
ANY_EARLY_END = "early-end"
"""In an id: both a response that is closed early and a connection that fails."""
AT_END, MID_EVENT = "at-end", "mid-event"
"""In an id: only once the whole answer has come, and only in the middle of an event."""


class Trigger(NamedTuple):
    kind: Literal["stream", "spelling", "split", "cut", "end", "open", "edit"]
    """A whole stream as recorded or respelled, two reads, an early end, one after the answer, a
    stream that has not ended yet, or an edit."""
    name: str = ""
    """The stream, the special place of a split as an id has it, the ending, or an edit's words."""
    spelling: str = AS_RECORDED


Marked = Mapping[str, tuple[Row, Symptom]]
"""By id, the rows that show a symptom."""


class Triggers:
    def __init__(
        self,
        marked: Marked,
        follows: Callable[[Row, Row], bool],
        is_alike: Callable[[Row, Row], bool],
    ) -> None:
        """`follows` is whether a cut only repeats what its whole stream shows. `is_alike` is
        whether two whole streams with one symptom went wrong in the very same way."""
        self._marked = marked
        self._follows = follows
        self._is_alike = is_alike
        self._wholes = {
            (r.stream, r.spelling): r
            for r, it in marked.values()
            if r.is_complete and it.kind != LATE
        }
        self._shown: dict[tuple[str, str, str, Symptom], list[Row]] = defaultdict(list)
        for row, symptom in marked.values():
            if not row.is_complete:
                self._shown[row.stream, row.spelling, way(row), symptom].append(row)

    def of(self, row: Row) -> tuple[Trigger, Symptom]:
        symptom, whole = self._marked[row.id][1], self._wholes.get((row.stream, row.spelling))
        if symptom.kind == LATE:  # How the stream ends afterwards has no part in that.
            return Trigger("open"), symptom
        if row.is_complete:
            return self._of_whole(row)
        spelling = self._plainest(row, way(row), symptom)
        # The plain stream shows it too, so it does not come of a failure of this spelling.
        has_twin = spelling != row.spelling and row.cuts != "splits"
        if has_twin and (plain := self._wholes.get((row.stream, spelling))):
            twin = self._shown[row.stream, spelling, way(row), symptom][0]
            if self._follows(plain, twin):
                return self._of_whole(plain)
        if whole and not has_twin and self._follows(whole, row):
            return self._of_whole(whole)
        if row.cuts == "splits":
            return self._of_split(row, symptom), symptom
        fellows = self._shown[row.stream, spelling, way(row), symptom]
        is_late = row.traits.fails_connection and all(each.is_whole for each in fellows)
        return Trigger("end" if is_late else "cut", way(row), spelling), symptom

    def _of_whole(self, row: Row) -> tuple[Trigger, Symptom]:
        symptom = self._marked[row.id][1]
        for spelling in _plainer(row.spelling):
            other = self._wholes.get((row.stream, spelling))
            is_same = other and self._marked[other.id][1] == symptom and self._is_alike(other, row)
            if other and (is_same or (symptom.kind == "crashed" and self._follows(other, row))):
                return self._of_whole(other)
        if row.spelling == AS_RECORDED:
            return Trigger("stream", row.stream), symptom
        return Trigger("spelling", spelling=row.spelling), symptom

    def _of_split(self, row: Row, symptom: Symptom) -> Trigger:
        """A client that fails wherever the stream is split has no trouble with a special place."""
        spelling = self._plainest(row, _ANYWHERE, symptom)
        if self._shown.get((row.stream, spelling, _ANYWHERE, symptom)):
            return Trigger("split", spelling=spelling)
        return Trigger("split", way(row))

    def _plainest(self, row: Row, how: str, symptom: Symptom) -> str:
        plainer = _plainer(row.spelling)
        showing = (name for name in plainer if self._shown.get((row.stream, name, how, symptom)))
        return next(showing, row.spelling)


def as_id(text: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))


def is_early_end(ending: str) -> bool:
    """Whether the response just stops. One piece of a client's code often handles all of these."""
    traits = ENDINGS[ending]
    return not (traits.holds or traits.extra)


def way(row: Row) -> str:
    """The ending of a cut, or the place of a split."""
    if row.cuts == "splits":
        part = row.place and row.place.part
        return SPECIAL_PARTS.get(part, _ANYWHERE) if part else _ANYWHERE
    is_short = row.traits.completes and has_length(row.spelling)
    return DROP if is_short else row.ending


def _plainer(spelling: str) -> list[str]:
    parts = spelling.split("+")
    return [] if spelling == AS_RECORDED else [AS_RECORDED, *(parts if len(parts) > 1 else [])]
