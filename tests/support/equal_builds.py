"""Measuring a build against itself, which the guard would never allow a user to do."""

import subprocess
import sys
from types import SimpleNamespace

from diffcut._builds.origins import Published
from diffcut._commands.job import Job
from diffcut._commands.options import Options
from diffcut._commands.pipeline import Choice, Method, measure, prepare
from diffcut._commands.sides import Sides
from diffcut._commands.targets import open_targets
from diffcut._guard.current import Permit
from diffcut._model.records import Guard

NO_GUARD = SimpleNamespace(check=lambda _: None, permit=lambda _: Permit(Guard()))


def against_itself(probe, times, **options):
    """The latest release on both sides, beside two processes that keep the cores busy."""
    options = Options.read(options)
    with open_targets([Job.read(probe, options)], options) as [target]:
        latest = Published(target.context.releases.latest)
        sides = Sides({"baseline": latest, "candidate": latest})
        prepared = prepare(target, Choice(sides, NO_GUARD, lambda _: ""))
        burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            return [measure([prepared], Method()).only() for _ in range(times)]
        finally:
            for burner in burners:
                burner.kill()
                burner.wait()
