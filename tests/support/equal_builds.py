"""One build measured against itself, which the guard would refuse."""

import subprocess
import sys

from diffcut._builds.origins import Published
from diffcut._commands.job import Job
from diffcut._commands.measure import measure
from diffcut._commands.options import Options
from diffcut._commands.sides import Sides
from diffcut._guard.current import Permit
from diffcut._model.records import Guard


def against_itself(probe, times, **options):
    """The latest release on both sides, beside two processes that keep the cores busy."""
    job = Job.read(probe, Options.read(options))
    with job.ask_registry() as context:
        origins = dict.fromkeys(("baseline", "candidate"), Published(context.releases.latest))
        built = job.build(Sides(origins), context)
        burners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
        try:
            return [measure(Permit(Guard()), job, context, built, "") for _ in range(times)]
        finally:
            for burner in burners:
                burner.kill()
                burner.wait()
