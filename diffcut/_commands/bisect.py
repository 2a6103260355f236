"""`diffcut bisect`: which release changed it?"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from diffcut._builds.origins import Origin, Published
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.pipeline import Choice, Method, measure, prepare
from diffcut._commands.sides import Sides
from diffcut._commands.targets import Target, open_targets
from diffcut._common.errors import DiffcutError, GuardError, MeasureError, UsageError
from diffcut._common.words import count
from diffcut._guard.rules import ForBisection
from diffcut._judge import bisection
from diffcut._judge.results import Interrupted, Result
from diffcut._model.records import CutPoint, Flip, Search, Skipped
from diffcut._model.verdicts import Side

_REASON_LENGTH = 300


def bisect(probe: str | Path, first: str, last: str, options: Options) -> Result:
    with open_targets([Job.read(probe, options)], options) as [target]:
        context = target.context
        low, high = (Published(context.releases.named(end)) for end in (first, last))
        if context.ecosystem.scheme.compare(low.release.version, high.release.version) >= 0:
            raise UsageError(
                f"--from {low.claim.label} is not below --to {high.claim.label}.",
                "Give the older release as --from.",
            )
        try:
            return _Search(target, low, high).run()
        except Interrupted:  # One step's rows are not a bisection.
            raise KeyboardInterrupt from None


class _Search:
    def __init__(self, target: Target, low: Published, high: Published) -> None:
        self.target, self.context = target, target.context
        self.low, self.high = low.release.version, high.release.version
        self.guard = ForBisection(self.context.releases, low.claim, high.claim)
        self.interpreter = target.interpreter({"baseline": low, "candidate": high})
        self.measured = {self.low, self.high}
        self.skipped: dict[str, str] = {}
        self.cautions: list[str] = []

    def run(self) -> Result:
        inner = [release.version for release in self.context.releases.between(self.low, self.high)]
        versions = [self.low, *inner, self.high]
        ends = self._ends()
        first, last = _outcomes(ends, "baseline"), _outcomes(ends, "candidate")
        cuts = [cut for cut in first if bisection.flips(first[cut], last[cut])]
        self.context.say(
            f"The ends differ at {count(len(cuts), 'cut')}, over {len(versions)} releases"
        )
        # A release whose control fails can only be judged beside one whose control passes.
        low_is_sound = all(c.baseline and c.baseline.verdict != "broken" for c in ends.controls)
        partner = self.low if low_is_sound else self.high
        pairs = bisection.find_pairs(
            versions, first, last, lambda version, cuts: self._try(version, partner, cuts)
        )
        flips = [self._flip(*pair, cuts, versions, ends) for pair in pairs]
        search = Search(
            releases=len(versions),
            measured=tuple(v for v in versions if v in self.measured),
            skipped=tuple(Skipped(v, self.skipped[v]) for v in versions if v in self.skipped),
        )
        cautions = tuple(dict.fromkeys((*ends.cautions, *self.cautions)))
        return replace(ends, search=search, flips=[f for f in flips if f], cautions=cautions)

    def _ends(self) -> Result:
        """Both ends on the whole plan, with the latest release beside them."""
        sides: dict[Side, str] = {"baseline": self.low, "candidate": self.high}
        latest = self.context.releases.require_latest()
        if latest.version == self.high:
            return self._measure(sides)
        shared = self.interpreter
        try:
            three: dict[Side, str] = {**sides, "release": latest.version}
            self.interpreter = self.target.interpreter(self._origins(three))
            return self._measure(three)
        except GuardError:
            raise
        except DiffcutError as error:
            self.interpreter = shared
            result = self._measure(sides)
            why = _reason(error)
            self.cautions.append(f"The latest release, {latest.version}, was not measured: {why}")
            return result

    def _try(
        self, version: str, partner: str, cuts: Sequence[CutPoint]
    ) -> bisection.Outcomes | None:
        self.context.say(f"Trying {self.context.package} {version} at {count(len(cuts), 'cut')}")
        try:
            result = self._measure({"baseline": partner, "candidate": version}, cuts)
        except MeasureError as error:
            self.skipped[version] = _reason(error)
            return None
        outcomes = _outcomes(result, "candidate")
        for cut in cuts:
            outcome = outcomes.get(cut)
            if outcome is None or not bisection.is_reliable(outcome):
                excluded = (each.reason for each in result.excluded if each.stream == cut.stream)
                why = outcome.reason if outcome and not outcome.verdicts else next(excluded, None)
                self.skipped[version] = f"{cut.id}: {why or 'its verdict is flaky'}"
                return None
        self.measured.add(version)
        return outcomes

    def _flip(
        self,
        before: str,
        after: str,
        cuts: Sequence[CutPoint],
        versions: Sequence[str],
        ends: Result,
    ) -> Flip | None:
        """The two neighbours, compared directly. The search only ever set each beside an end."""
        pair = ends
        if (before, after) != (self.low, self.high):
            self.context.say(f"Confirming {before} → {after}")
            try:
                pair = self._measure({"baseline": before, "candidate": after}, cuts)
            except MeasureError as error:
                self.cautions.append(f"{before} → {after} may be a flip: {_reason(error)}")
                return None
        rows = [replace(row, release=None) for row in pair.rows]
        if not any(
            r.baseline and r.candidate and bisection.flips(r.baseline, r.candidate) for r in rows
        ):
            self.cautions.append(
                f"Outcomes seemed to flip at {before} → {after}, but not when the two were "
                "compared directly. A dependency or noise is the likely cause."
            )
            return None
        between = versions[versions.index(before) + 1 : versions.index(after)]
        return Flip(before, after, rows, pair.dependencies, tuple(between))

    def _origins(self, sides: Mapping[Side, str]) -> dict[Side, Origin]:
        return {side: Published(self.context.releases.named(v)) for side, v in sides.items()}

    def _measure(self, sides: Mapping[Side, str], cuts: Sequence[CutPoint] | None = None) -> Result:
        def command(job: Job) -> str:
            ends = "--from", self.low, "--to", self.high
            return self.target.options.command("bisect", job.named, *ends)

        def choose(planned: list[CutPoint]) -> list[CutPoint]:
            streams = {cut.stream for cut in planned}
            return planned if cuts is None else [cut for cut in cuts if cut.stream in streams]

        choice = Choice(Sides(self._origins(sides)), self.guard, command)
        prepared = prepare(self.target, choice, interpreter=self.interpreter)
        return measure([prepared], Method(choose)).only()


def _outcomes(result: Result, side: Side) -> bisection.Outcomes:
    return {row.cut: getattr(row, side) for row in result.rows}


def _reason(error: DiffcutError) -> str:
    text = " ".join(line.strip() for line in error.message.splitlines())
    return text if len(text) <= _REASON_LENGTH else f"{text[:_REASON_LENGTH]}…"
