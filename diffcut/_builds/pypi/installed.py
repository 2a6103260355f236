"""What an environment holds, read from disk, and how a worker starts in it."""

import json
import os
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from diffcut._builds.ecosystem import Installed, Interpreter, Launch
from diffcut._builds.pypi.step import Step
from diffcut._probe.imports import lay_out
from diffcut._probe.probe import Probe
from diffcut._system.cache import remove
from diffcut._system.files import ENVS


def python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def read_back(folder: Path) -> list[Installed]:
    found = map(_read, sorted(folder.glob("lib/*/site-packages/*.dist-info")))
    return [installed for installed in found if installed]


def compile_all(step: Step, folder: Path) -> None:
    """Anew, so that no bytecode that a package ships can stand in for its source.

    Compiling runs none of the environment's code. A file that does not compile is passed over.
    """
    for cached in [*folder.glob("lib/*/site-packages/**/__pycache__")]:
        remove(cached)
    argv = (step.python.executable, "-I", "-S", "-m", "compileall", "-qq", folder / "lib")
    step.allowing(write=[folder]).run(argv)


def launch(folder: Path, interpreter: Interpreter, probe: Probe, place: Path) -> Launch:
    local = lay_out(probe.imports, place)
    # No import statement can name a file with a hyphen, so it shadows nothing.
    copy = place / "diffcut-probe.py"
    copy.write_text(probe.text, encoding="utf-8")
    argv = (python_in(folder), "-sB", ENVS / "python_worker.py", copy, probe.path.resolve())
    search = json.dumps([os.path.normpath(local / each) for each in probe.imports.search])
    variables = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "DIFFCUT_IMPORTS": search}
    return Launch(tuple(map(str, argv)), variables)


def _read(info: Path) -> Installed | None:
    """None for what is left of a broken installation."""
    distribution = PathDistribution(info)
    if not (info / "METADATA").is_file() or not distribution.files or not distribution.name:
        return None
    root = info.parent
    elsewhere = ("../", "/", f"{info.name}/")
    listed = sorted({str(path) for path in distribution.files if "__pycache__" not in path.parts})
    files = [path for path in listed if not path.startswith(elsewhere) and (root / path).exists()]
    return Installed(canonicalize_name(distribution.name), distribution.version, root, tuple(files))
