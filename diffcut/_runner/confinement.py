"""Where one side's workers may read, write and connect."""

import math
import os
import socket
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import IO

from diffcut._builds.environments import Environment
from diffcut._common import limits
from diffcut._model.verdicts import Side
from diffcut._sandbox import paths
from diffcut._sandbox.sandbox import Child, Ports, Sandbox, limits_for
from diffcut._sandbox.supervisor.policy import Policy
from diffcut._system.files import ENVS


class Confinement:
    """All the probes of one side share it, since a worker for one may be forked from another's."""

    def __init__(self, sandbox: Sandbox, side: Side, folder: Path, read: Sequence[Path]) -> None:
        self.sandbox = sandbox
        self.folder = folder
        """A worker can read all of it, and write only to the next two."""
        self.homes = folder / "homes"
        """A worker may do anything in it, so diffcut opens no file there."""
        self.files = folder / "files"
        """For the logs, journals and pipes that a worker and diffcut both use."""
        self.ports = Ports()
        self.side, self._read, self._numbers = side, read, count()
        for each in (self.homes, self.files):
            each.mkdir(parents=True)

    def new_name(self) -> str:
        return str(next(self._numbers))

    def policy(self, environment: Environment, probe: Path) -> Policy:
        own = (ENVS, self.folder, *self._read, environment.folder, probe)
        runtime = paths.runtime(environment.recipe.interpreter.executable)
        most = limits_for(
            log=limits.LOG_BYTES,
            scratch=limits.REPLAY_SCRATCH_BYTES,
            memory=limits.REPLAY_MEMORY_BYTES,
            seconds=math.inf,
        )
        read = [*paths.system(), *runtime, *map(str, own)]
        return Policy(read, [str(self.homes)], most, [str(self.files)], forks_workers=True)

    def start(
        self,
        argv: Sequence[str],
        policy: Policy,
        variables: Mapping[str, str],
        log: IO[bytes],
        channel: socket.socket,
    ) -> Child:
        with Path(os.devnull).open("rb") as nothing:
            return self.sandbox.start(
                [*argv, "3"],
                who=f"A replay of the {self.side}",
                cwd=Path(variables["HOME"]),
                variables=variables,
                policy=policy,
                ports=self.ports,
                inherited=[nothing, log, log, channel],
            )
