"""One probe with its plan, read and checked before the registry is asked."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from diffcut._cases.plan import Plan, edit_of, make_plan, series_of
from diffcut._commands.options import Options
from diffcut._common.errors import UsageError
from diffcut._common.words import count
from diffcut._edits.choice import with_rich_streams
from diffcut._judge.results import Result, Results
from diffcut._model.endings import CLEAN
from diffcut._probe.loading import load_probe
from diffcut._probe.probe import Probe
from diffcut._results import saved
from diffcut._streams.stock import RICH
from diffcut._system.files import shown_path


@dataclass(frozen=True)
class Job:
    plan: Plan
    named: str
    """The probe as the command line names it."""
    earlier: Result | None
    """The interrupted run to resume."""

    @classmethod
    def read(cls, name: str | Path, options: Options) -> "Job":
        probe = load_probe(name, options.streams, options.fails, options.conversation)
        probe = replace(probe, timeout=options.timeout or probe.timeout)
        of_one_row = (
            ([], [CLEAN], []) if edit_of(options.only or "") else series_of(options.only or "")
        )
        if (options.only or "").partition("/")[0].endswith(RICH):
            probe = with_rich_streams(probe)
        chosen = of_one_row or (options.cuts, options.endings, options.spellings)
        thorough = options.thorough and not of_one_row
        sampled = options.sample and options.only is None
        plan = make_plan(probe, *chosen, thorough=thorough, sampled=sampled)
        plan = replace(plan, edits=options.edits or (thorough and bool(probe.edits)))
        if thorough:
            options.on_message(f"The plan has about {count(plan.size(), 'cut')} a side.")
        named = shown_path(name) if "/" in str(name) else str(name)
        earlier = saved.read(Path(options.resume)) if options.resume else None
        if isinstance(earlier, Results):
            raise UsageError(
                f"{options.resume} is from `diffcut verify` or a project's sweep, which cannot be "
                "resumed.",
                "Drop --resume, or run that command again.",
            )
        return cls(plan, named, earlier)

    @property
    def probe(self) -> Probe:
        return self.plan.probe

    def with_probe(self, **changes: Any) -> "Job":
        return replace(self, plan=replace(self.plan, probe=replace(self.probe, **changes)))
