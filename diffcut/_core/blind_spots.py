"""Signs that a probe sees too little for "no change" or "no defect" to mean much."""

from collections.abc import Iterator, Sequence

from diffcut._core.observation import differences
from diffcut._core.probe import Probe
from diffcut._core.result import AS_RECORDED, SIDES, Control, Row
from diffcut._core.values import is_empty

_CHECK = "Check that it awaits the whole stream and swallows no exception."


def blind_spots(probe: Probe, controls: Sequence[Control], rows: Sequence[Row]) -> Iterator[str]:
    """Cautions, each given only if it holds for every stream on every side."""
    wholes = [each for control in controls for side in SIDES if (each := getattr(control, side))]
    if ".violate(" in probe.text:  # It checks an invariant of its own, and may need to see no more.
        return
    if _suffices(0, controls, rows):
        yield f"The probe sees the same in an empty stream as in the whole one. {_CHECK}"
    elif _suffices(1, controls, rows):
        yield f"The probe sees the same in the first event as in the whole stream. {_CHECK}"
    elif wholes and all(is_empty(whole.content) for whole in wholes):
        yield (
            "The probe shows no content for the whole stream, so a silent loss cannot be seen. "
            "Pass what a user would see to cut.content."
        )


def _suffices(k: int, controls: Sequence[Control], rows: Sequence[Row]) -> bool:
    """Whether k events give all that the whole does. A last event may well add nothing."""
    by_stream = {control.stream: control for control in controls}
    wanted = AS_RECORDED, "events", "clean", k
    short = [r for r in rows if (r.spelling, r.cuts, r.ending, r.k) == wanted and r.of > 2 * k]
    return bool(short) and not any(
        seen.is_defect or differences(seen, getattr(by_stream[row.stream], side))
        for row in short
        for side, seen in row.outcomes()
    )
