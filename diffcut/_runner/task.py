"""What the runner is asked to do, and what it has measured so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from diffcut._model.result import Control, Cut, Exclusion, Row, Side
from diffcut._probe.probe import Probe
from diffcut._scenario.plan import Plan


@dataclass(frozen=True)
class Task:
    probe: Probe
    plan: Plan
    choose: Callable[[list[Cut]], list[Cut]]
    """This run's share of the plan."""
    known: Sequence[Row]
    """Rows that an interrupted run has measured already."""
    jobs: int | None
    isolate: bool
    say: Callable[[str], None]
    progress: Callable[[int, int], None]
    show_log: Callable[[Side, str], None] | None


@dataclass
class Measured:
    """Filled as the run goes, so that an interrupt loses nothing."""

    rows: dict[Cut, Row] = field(default_factory=dict)
    size: int = 0
    excluded: list[Exclusion] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    loaded: dict[Side, set[str]] = field(default_factory=dict)
